// The view "Follow a line": the user's program, beside the story of one of its lines.

const FUSING = "form-dispatches";

/** For the lines that are no work of their own. `roles.py` says which is which. */
const ROLES = {
  constant:
    "This is a constant. It is data, and no work: it is folded into other constants, or read by " +
    "the kernels of the lines that use it.",
  view:
    "This is a view: it only says which element to read. So it is copied into each dispatch that " +
    "reads it, where it costs nothing.",
  control:
    "This is control flow, which is never fused. Unless a pass unrolls or folds it, the runtime " +
    "follows it, and the lines inside it have kernels of their own.",
  call:
    "This is a call, which `inline` replaces by the function's ops. Follow a line of that " +
    "function to see them. The op that gives the call's result is followed here.",
  function:
    "This line begins a private function. `inline` copies its ops to each call, and then drops " +
    "it. Follow a line inside it to see where they run.",
};

function showStory() {
  const source = byId("source");
  const program = () => [
    make("h2", "Your program"),
    codeBlock("Your program", data.source, "main"),
  ];
  show(source, "always", program);
  Listing.within(source)[0].openFollowed();
  show(byId("journey"), state.line, state.line ? story : invitation);
}

const invitation = () => [
  make("h2", "Click a line of your program"),
  make(
    "p.lead",
    "You will see whether it was fused and why, which kernel runs it, and what each ",
    "pass made of it.",
  ),
];

function story() {
  const { role, function: name } = data.roles[state.line] ?? {};
  const tasks = data.tasks.filter((task) => task.origins.includes(state.line));
  const heading = make("h2", `Line ${state.line}`);
  if (role === "entry") return [heading, entryStory(name), passesStory()];
  return [
    heading,
    ROLES[role] && make("p.notice", prose(ROLES[role])),
    fusionStory(role, tasks),
    data.kernels.length > 0 && tasksStory(role, tasks),
    passesStory(),
  ];
}

function entryStory(name) {
  const tasks = data.tasks.filter((task) => task.function === name);
  const kernels = new Set(tasks.map((task) => task.kernel));
  return make(
    "p.notice",
    ["This line begins the function ", make("code", `@${name}`), ". "],
    tasks.length > 0 && [
      `A call of it has ${counted(tasks.length, "task")}, and uses `,
      link("button.text", { view: "kernels" }, counted(kernels.size, "kernel")),
      ". ",
    ],
    "Follow a line inside it to see what becomes of one op.",
  );
}

function fusionStory(role, tasks) {
  const fusing = data.stages.find(({ name }) => name === FUSING);
  const remarks = fusing?.remarks.filter(isFollowed) ?? [];
  if (role !== "work" && !remarks.length) return null;
  const isRefusal = ({ text }) => text.startsWith("not ");
  const refusalsFirst = remarks.toSorted((a, b) => isRefusal(b) - isRefusal(a));
  return make(
    "section.fusion",
    make("h3", "Was it fused?"),
    remarks.length
      ? remarkBlock("Remarks on fusion", refusalsFirst)
      : make("p", prose(whyNoRemarks(fusing, tasks))),
  );
}

function whyNoRemarks(fusing, tasks) {
  if (!fusing) return `No: \`${FUSING}\`, the pass that fuses, did not run.`;
  const isGone = data.kernels.length ? !tasks.length : !fusing.lines.some(isFollowed);
  if (isGone) return "No work of it was left by then. The passes below say why.";
  const silence = `\`${FUSING}\` made no remark on it.`;
  const isOtherWork = (line) => line !== state.line && data.roles[line]?.role === "work";
  if (tasks.some(({ origins }) => origins.some(isOtherWork))) {
    return `It shares a dispatch with the lines below. ${silence}`;
  }
  return `${silence} The built-in pass is silent only if there is nothing to fuse it with.`;
}

function tasksStory(role, tasks) {
  const reason = "No kernel runs this line: it was folded, unused or merged with another.";
  if (!tasks.length) return ["work", "view"].includes(role) && make("p.notice", reason);
  return [
    make("h3", `It runs in ${counted(tasks.length, "task")}`),
    oneTabStop(make("div.tasks.scrolls", tasks.map(taskCard))),
  ];
}

function taskCard({ number, kernel, origins, buffers }) {
  const others = origins.filter((line) => line !== state.line).sort((a, b) => a - b);
  const name = data.kernels[kernel].name;
  return make(
    "div.card",
    make(
      "p",
      `Task ${number} runs it in the kernel `,
      link("button.text.kernel", { view: "kernels", kernel: name }, name),
    ),
    others.length > 0 && make("p", "Its dispatch also has ops of ", lineLinks(others)),
    buffers.map(({ name, type, bytes, offset }) =>
      make(
        "p.buffer",
        ["It writes the buffer ", make("code", name), ` (${type}, ${size(bytes)}), `],
        offset === null ? "which is a result." : `at offset ${spelled(offset)} of the arena.`,
      ),
    ),
  );
}

const lineLinks = (lines) => [
  lines.length === 1 ? "line " : "lines ",
  lines.map((line, n) => [n > 0 && ", ", link("button.text", { view: "follow", line }, line)]),
  ".",
];

const passesStory = () => [
  make("h3", "What each pass did to it"),
  make("ol.stations", stations().map(station)),
];

/** The line's ops and remarks at every stage. A pass that had no part in it joins the one before. */
function stations() {
  const found = [];
  data.stages.forEach((stage, step) => {
    const lines = stage.lines
      .map(
        (line, n) => isFollowed(line) && { ...line, origins: [], numbers: stage.numbers[n] ?? [] },
      )
      .filter(Boolean);
    const remarks = stage.remarks.filter(isFollowed);
    const key = lines.map(({ text, numbers }) => [text, numbers]).join();
    const isSame = key === found.at(-1)?.key;
    if (isSame && !remarks.length) found.at(-1).idle.push(step);
    else found.push({ step, lines, remarks, key, isSame, idle: [] });
  });
  return found;
}

function station({ step, lines, remarks, isSame, idle }) {
  const nameOf = (step) => data.stages[step].name ?? "At the start";
  const toStep = (step) =>
    link("button.text", { view: "passes", pass: PLACES.pass[step], pane: "changes" }, nameOf(step));
  const draw = (line) =>
    make(
      "div",
      codeLine(line),
      line.numbers.map((text) => make("div.numbers", `holds ${text}`)),
    );
  const code = () =>
    make("div.code.bare", new Listing(`Its ops: ${nameOf(step)}`, lines, draw).element);
  const idleLinks = idle.map((step) => [" ", toStep(step)]);
  return make(
    "li",
    make("h4", toStep(step)),
    remarks.length > 0 && remarkBlock(`Remarks of ${nameOf(step)}`, remarks),
    !isSame && (lines.length ? code() : make("p", "No op is left.")),
    idle.length > 0 && oneTabStop(make("p.idle", "The same after", idleLinks)),
  );
}
