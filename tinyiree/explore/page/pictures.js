// The view "Pictures". Python has drawn them, and has escaped the text in them.

const PICTURES = {
  dataflow: "Flow of data",
  arena: "Memory",
  tasks: "Order of tasks",
  tiles: "Tiles",
  timeline: "Timeline",
  roofline: "Roofline",
};

function showPictures() {
  const entries = Object.entries(PICTURES).map(([value, text]) => {
    return { value, text, style: data.pictures[value].svg ? "" : "muted" };
  });
  chooser(byId("picture-list"), "picture", entries);
  const tiles = state.picture === "tiles" && data.tiles.find(({ name }) => name === state.tiles);
  const pane = byId("picture");
  show(pane, [state.picture, tiles?.name], () =>
    picturePage(tiles || data.pictures[state.picture]),
  );
  for (const select of pane.querySelectorAll("select")) select.value = state.tiles;
}

function picturePage({ svg, caption, missing, name }) {
  const title = PICTURES[state.picture];
  if (!svg) return [make("h2", title), make("p.notice", "Not drawn: ", prose(missing))];
  const drawing = having(make("div"), { innerHTML: svg }).firstChild;
  const chart = drawing.querySelector("[data-axes]") && new Chart(drawing);
  const viewer = new Viewer(title, drawing, chart);
  const kernels = data.tiles.map(({ name }) => ({ value: name, text: name }));
  return [
    make("div.tools", make("h2", title), name && menu("Kernel", "tiles", kernels), viewer.buttons),
    make("figure", chart ? chart.around(viewer.viewport) : viewer.viewport),
    viewer.readout,
    chart?.key,
    make("p.caption", prose(caption)),
  ];
}
