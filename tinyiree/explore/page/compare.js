// The view "Compare": this compile beside another one of the same program.

const ORDERS = { program: "In program order", difference: "Largest difference first" };
const SPELLINGS = { count: spelled, bytes: size, seconds: duration };

function showComparison() {
  show(byId("comparison"), state.order, comparisonPage);
}

function comparisonPage() {
  const { labels, totals, notes, rows } = data.comparison;
  const sum = (tasks, key) => tasks.reduce((total, task) => total + task[key], 0);
  const isTimed = rows.every(({ sides }) => sides.flat().every(({ seconds }) => seconds !== null));
  const key = isTimed ? "seconds" : "bytes_moved";
  const gap = ({ sides }) => Math.abs(sum(sides[0], key) - sum(sides[1], key));
  const ordered = state.order === "program" ? rows : rows.toSorted((a, b) => gap(b) - gap(a));
  const linesOf = ({ line, sides }) => {
    const text = [sourceOf(line)?.text, ...namesOf(sides.flat())].join(" ");
    return [{ text, number: line, origins: line ? [line] : [] }];
  };
  const heading = make(
    "div.row.heading",
    labels.map((label) => make("div", label)),
  );
  const { element } = new Listing("Tasks", ordered, comparedTasks, { linesOf });
  return [
    make("h2", "Two compiles of one program"),
    make("p.lead", "The other views show the one on the right."),
    totalsTable(labels, totals),
    notes.map((note) => make("p.muted", prose(note))),
    make("h3", "Their tasks, by source line. A task's time is summed over the workers."),
    switcher("order", ORDERS),
    rows.length > 0 && make("div.code.compared.main", heading, element),
  ];
}

function totalsTable(labels, totals) {
  const row = ({ name, unit, values, change }) => {
    const cells = values.map((value) => make("td", value === null ? "–" : SPELLINGS[unit](value)));
    return make("tr", having(make("th", name), { scope: "row" }), cells, make("td", change));
  };
  const heading = make(
    "tr",
    make("td"),
    [...labels, "change"].map((label) => make("th", label)),
  );
  return make("table.totals", make("thead", heading), make("tbody", totals.map(row)));
}

const sourceOf = (line) => data.source.find(({ number }) => number === line);

function comparedTasks({ line, sides }) {
  const task = ({ name, tile, workgroups, bytes_moved, seconds }) => {
    const figures = [
      seconds !== null && duration(seconds),
      `moves ${size(bytes_moved)}`,
      tile && `tiles of ${tile}`,
      counted(workgroups, "workgroup"),
    ];
    const about = make("div.muted", figures.filter(Boolean).join(" · "));
    return make("div.task", make("div", query.marked(name)), about);
  };
  const side = (tasks) =>
    make("div", tasks.length ? tasks.map(task) : make("div.task.muted", "no task"));
  return make("div", sourceOf(line) && codeLine(sourceOf(line)), make("div.row", sides.map(side)));
}
