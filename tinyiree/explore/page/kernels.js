// The view "Kernels": the code that runs, in each of its forms.

const CPU_FORMS = {
  llvm: [
    "LLVM IR",
    "The same loops after LLVM's optimizer. `<8 x float>` is a vector of eight floats.",
  ],
  assembly: ["Assembly", `The instructions that the processor (${data.cpu}) runs.`],
};
const GPU_FORMS = {
  wgsl: [
    "WGSL",
    "The same loops as the GPU gets them. Each invocation runs `main`, and a tile is written out: " +
      "`total_r1l2` is row 1, lane 2 of `total`.",
  ],
};
const FORMS = {
  dispatch: ["Ops", "What the kernel has to compute: the ops that were fused into its dispatch."],
  python: [
    "Python",
    "The loops that the compiler wrote. `lanes(n)` and `rows(n)` stand for n positions at once, " +
      "so one line can work on a whole tile.",
  ],
  ...(data.kernels.some(({ wgsl }) => wgsl) ? GPU_FORMS : CPU_FORMS),
};

function showKernels() {
  const entries = data.kernels.map(({ name }) => ({ value: name, text: name }));
  chooser(byId("kernel-list"), "kernel", entries);
  const kernel = data.kernels.find(({ name }) => name === state.kernel);
  const none = () => [make("h2", "No kernels"), make("pre.notice", prose(data.whyNoKernels))];
  show(byId("kernel"), [state.kernel, state.form], () => (kernel ? kernelPage(kernel) : none()));
}

function kernelPage(kernel) {
  const tasks = data.tasks.filter((task) => data.kernels[task.kernel] === kernel);
  const origins = new Set(tasks.flatMap((task) => task.origins));
  const source = data.source.filter(({ number }) => origins.has(number));
  const vectors = kernel.lanes > 1 ? `yes, up to ${kernel.lanes} elements at once` : "no";
  const toTiles = { view: "pictures", picture: "tiles", tiles: kernel.function };
  const [label, about] = FORMS[state.form];
  const labels = Object.entries(FORMS).map(([form, [label]]) => [form, label]);
  return [
    make("h2", kernel.name),
    make(
      "ul.facts",
      kernel.lanes && fact("vectorized", vectors),
      fact("called by", counted(tasks.length, "task")),
      fact("workgroups", kernel.workgroups),
      fact("arithmetic", counted(kernel.operations, "operation")),
      fact("reads and writes", size(kernel.bytesMoved)),
      PLACES.tiles.includes(kernel.function) &&
        make("li", link("button.text", toTiles, "See its tiles")),
    ),
    kernel.error && make("pre.notice.failed", kernel.error),
    source.length > 0 && [
      make("h3", "It comes from these lines of your program"),
      codeBlock("Its source lines", source, "origins.scrolls"),
    ],
    switcher("form", Object.fromEntries(labels)),
    make("p.muted", prose(about)),
    codeBlock(label, kernelLines(kernel, state.form), "main"),
  ];
}
