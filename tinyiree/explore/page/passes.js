// The view "Passes": one step at a time, with its diff and its remarks.

const PHASES = {
  input: "Tidy up",
  preprocessing: "Reshape the arithmetic",
  flow: "Group ops into kernels",
  stream: "Plan memory and order",
};
const FEW_REMARKS = 5; // so many are shown above the diff, and more get a pane of their own

const lastStep = data.stages.length - (data.failure ? 0 : 1);
const step = () => PLACES.pass.indexOf(state.pass);

const changeCounts = data.stages.map((_, step) =>
  step ? rowsOf(step).filter((row) => row.isChanged).length : null,
);

let isExplained = innerHeight > 900; // in a low window, that would push the diff out of sight

function showPasses() {
  const [pane, stage] = [byId("step"), data.stages[step()]];
  chooser(byId("pass-list"), "pass", passEntries());
  having(byId("slider"), { max: lastStep, value: step(), ariaValueText: state.pass || "Start" });
  byId("position").textContent = `${step()} of ${lastStep}`;
  byId("previous").ariaDisabled = step() === 0; // `disabled` would drop the focus
  having(byId("unfollow"), { hidden: !state.line, textContent: `Line ${state.line} ✕` });

  const draw = () => (!stage ? failure() : step() ? pass(stage) : welcome(stage));
  const isNew = show(pane, [state.pass, state.pane, step() && state.line], draw);
  for (const details of pane.querySelectorAll("details")) details.open = isExplained;
  if (isNew) pane.querySelector(".main .listing")?.listing.openFollowed();
}

function passEntries() {
  const entries = data.stages.map(({ name, phase }, step) => {
    if (step === 0) return { value: "", text: "Start" };
    const changes = changeCounts[step];
    const isNewPhase = phase !== data.stages[step - 1].phase;
    return {
      value: name,
      text: name,
      title: `${counted(changes, "line")} changed`,
      style: changes ? "" : "muted",
      badge: changes > 0 && make("span.badge", changes),
      heading: isNewPhase && (PHASES[phase] ?? phase),
    };
  });
  const name = data.failure?.name;
  return name ? [...entries, { value: name, text: `${name} failed`, style: "failed" }] : entries;
}

function welcome(stage) {
  const failed = data.failure && [
    `The pass ${data.failure.name} failed. `,
    link("button.text", { pass: data.failure.name }, "See why"),
  ];
  const text = byId("welcome").content.cloneNode(true);
  return [
    failed && make("p.notice.failed", failed),
    text,
    codeBlock("The IR", stage.lines, "main"),
  ];
}

function failure() {
  const { name, error, line } = data.failure;
  return [
    make("h2.failed", `${name} failed`),
    make("pre.notice.failed", error),
    line && make("p", link("button.text", { view: "follow", line }, `Follow line ${line}`)),
    make("h3", "The program that it was given"),
    codeBlock("The IR", data.stages.at(-1).lines, "main"),
  ];
}

function pass(stage) {
  const [summary, ...paragraphs] = stage.explanation.split("\n\n");
  return [
    make("h2", stage.name),
    make("p.lead", prose(summary || "This pass has no docstring to explain it.")),
    facts(data.stages[step() - 1].counts, stage.counts, stage.seconds),
    paragraphs.length > 0 && explanation(paragraphs),
    stage.remarks.length > FEW_REMARKS ? changesOrRemarks(stage) : remarksAndChanges(stage),
  ];
}

const remarksAndChanges = (stage) => [
  stage.remarks.length > 0 && [
    make("h3", "What it decided here"),
    remarkBlock("Remarks", stage.remarks),
  ],
  changes(stage),
];

const changesOrRemarks = (stage) => [
  switcher("pane", {
    changes: counted(changeCounts[step()], "changed line"),
    remarks: counted(stage.remarks.length, "remark"),
  }),
  state.pane === "remarks"
    ? make("div.main", remarkBlock("Remarks", stage.remarks))
    : changes(stage),
];

function changes(stage) {
  if (changeCounts[step()]) return diff(rowsOf(step()));
  return [
    make("p.notice", "It found nothing to change in this program."),
    codeBlock("The IR", stage.lines, "main"),
  ];
}

/** The rest of a pass's docstring. Opened or closed, it stays so from step to step. */
function explanation(paragraphs) {
  const isExample = (text) => /^(Before:| {2})/.test(text);
  const example = (text) => having(make("pre", text), { tabIndex: 0 }); // it may have to scroll
  const details = make(
    "details.explanation",
    make("summary", "How it works"),
    paragraphs.map((text) => (isExample(text) ? example(text) : make("p", prose(text)))),
  );
  details.firstChild.dataset.name = "How it works";
  details.firstChild.onclick = () => {
    isExplained = !details.open;
  };
  return details;
}

function facts(before, after, seconds) {
  const change = (label, key, spell = spelled) => {
    const [old, now] = [spell(before[key]), spell(after[key])];
    return fact(label, old === now ? now : `${old} → ${now}`);
  };
  return make(
    "ul.facts",
    change("ops", "ops"),
    change("dispatches", "dispatches"),
    change("memory for results", "bytes", size),
    fact("took", duration(seconds)),
  );
}

function stepBy(direction, skipIdle = false) {
  let to = step() + direction;
  while (skipIdle && changeCounts[to] === 0 && to < lastStep) to += direction;
  if (to >= 0 && to <= lastStep) go({ pass: PLACES.pass[to] });
}
