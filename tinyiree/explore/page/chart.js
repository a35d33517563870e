// A chart, taken apart so that it fits any pane and stays readable at any zoom. Only its plot is
// stretched. The axes and the key are drawn again around it, and text keeps its size.

const [LETTER, LINE] = [7.25, 15]; // the room for one character, as in `canvas.py`
const LANE = 44; // the height of a worker's row

/** For each `unit` of an axis, its multiples, from the largest. */
const MULTIPLES = {
  bytes: [
    [2 ** 30, " GiB"],
    [2 ** 20, " MiB"],
    [2 ** 10, " KiB"],
    [1, " B"],
  ],
  ns: [
    [1e9, " s"],
    [1e6, " ms"],
    [1e3, " µs"],
    [1, " ns"],
  ],
};

class Chart {
  constructor(svg) {
    const [axes, legend] = ["[data-axes]", "[data-legend]"].map((part) => svg.querySelector(part));
    const [x, y] = JSON.parse(axes.dataset.axes); // each a `Scale` of `axes.py`
    const [width, height] = [x.end - x.start, Math.abs(y.end - y.start)];
    having(this, { svg, x, y, width, height, mostZoom: Math.max(x.most_zoom, y.most_zoom) });
    svg.setAttribute("viewBox", `${x.start} ${Math.min(y.start, y.end)} ${width} ${height}`);
    svg.setAttribute("preserveAspectRatio", "none");
    this.key = legend && oneTabStop(make("ul.key", [...legend.children].map(keyEntry)));
    [this.across, this.down] = [make("div.axis.across"), make("div.axis.down")];
    for (const part of [axes, legend, ...svg.querySelectorAll("[data-labels] > text")])
      part?.remove();
    this.boxes = [...svg.querySelectorAll("[data-labels]")].map(labelledBox);
    this.labels = svg.appendChild(document.createElementNS(svg.namespaceURI, "g"));
    this.labels.classList.add("labels");
  }

  around(viewport) {
    if (this.y.unit === "worker") viewport.style.height = `${this.y.high * LANE + 16}px`;
    const titles = [make("div.title.down", this.y.title), make("div.title.across", this.x.title)];
    return make("div.chart", titles[0], this.down, viewport, this.across, titles[1]);
  }

  resize(zoom) {
    const percent = (scale) => `${100 * Math.max(1, Math.min(zoom, scale.most_zoom))}%`;
    having(this.svg.style, { width: percent(this.x), height: percent(this.y) });
  }

  redraw(viewport) {
    const box = this.svg.getBoundingClientRect();
    if (!box.width) return; // another view is open
    const [wide, tall] = [box.width / this.width, box.height / this.height];
    const unstretched = (x, y) => `translate(${x} ${y}) scale(${1 / wide} ${1 / tall})`;
    for (const group of this.svg.querySelectorAll("[data-pin]")) {
      const [x, y] = group.dataset.pin.split(" ");
      group.setAttribute("transform", `${unstretched(x, y)} translate(${-x} ${-y})`);
    }
    // A label stands in the middle of as much of its box as can be seen.
    const left = this.svg.viewBox.baseVal.x + viewport.scrollLeft / wide;
    const top = this.svg.viewBox.baseVal.y + viewport.scrollTop / tall;
    const labels = this.boxes.map(({ x, y, width, height, choices }) => {
      const across = overlap(x, width, left, viewport.clientWidth / wide);
      const down = overlap(y, height, top, viewport.clientHeight / tall);
      const lines = longestThatFits(choices, across.length * wide, down.length * tall);
      return lines.map((line, n) => {
        const text = fill(document.createElementNS(this.svg.namespaceURI, "text"), line);
        text.setAttribute("y", (n - (lines.length - 1) / 2) * LINE + 4);
        text.setAttribute("transform", unstretched(across.middle, down.middle));
        return text;
      });
    });
    fill(this.labels, labels);
    this.drawAxes(viewport);
  }

  drawAxes(viewport) {
    const { width, height } = this.svg.getBoundingClientRect();
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = viewport;
    const draw =
      (side) =>
      ([pixel, label]) => {
        const tick = make("span", label);
        tick.style[side] = `${pixel}px`;
        return tick;
      };
    const fitsAcross = ([pixel, label]) => pixel + (label.length * LETTER) / 2 < clientWidth + 10;
    const across = ticks(this.x, width, scrollLeft, clientWidth, 90).filter(fitsAcross);
    fill(this.across, across.map(draw("left")));
    fill(this.down, ticks(this.y, height, scrollTop, clientHeight, 40).map(draw("top")));
  }
}

function keyEntry(group) {
  const colour = shapeOf(group)?.getAttribute("fill");
  if (!colour) return make("li.muted", group.textContent);
  const swatch = make("span.swatch");
  swatch.style.color = colour;
  const button = make("button", swatch, group.textContent);
  button.dataset.dispatch = group.dataset.dispatch;
  return make("li", button);
}

function labelledBox(group) {
  const side = (name) => [name, Number(shapeOf(group).getAttribute(name))];
  const choices = JSON.parse(group.dataset.labels).map((label) => label.split("\n"));
  return { ...Object.fromEntries(["x", "y", "width", "height"].map(side)), choices };
}

function overlap(start, length, otherStart, otherLength) {
  const [from, to] = [
    Math.max(start, otherStart),
    Math.min(start + length, otherStart + otherLength),
  ];
  return { middle: (from + to) / 2, length: to - from };
}

function longestThatFits(choices, width, height) {
  const fits = (lines) =>
    lines.length * LINE <= height + 2 && lines.every((line) => line.length * LETTER + 4 <= width);
  return choices.find(fits) ?? [];
}

/**
 * `[pixel, label]` for round quantities, about `apart` pixels from each other. The whole scale is
 * `length` pixels long, of which `room` are seen, from `scrolled` on.
 */
function ticks(scale, length, scrolled, room, apart) {
  const [warp, unwarp] = scale.is_logarithmic ? [Math.log, Math.exp] : [Number, Number];
  const ends = [warp(scale.low), warp(scale.high)];
  const [first, last] = scale.start < scale.end ? ends : ends.reverse();
  const toPixel = (quantity) => ((warp(quantity) - first) / (last - first)) * length - scrolled;
  const seen = [scrolled, scrolled + room].map((at) =>
    unwarp(first + (at / length) * (last - first)),
  );
  const [low, high] = [Math.min(...seen), Math.max(...seen)];
  const isWide = scale.is_logarithmic && high > 5 * low;
  const marks = isWide ? decades(low, high) : evenMarks(scale, low, high, room / apart);
  const placed = marks.map(([quantity, label]) => [toPixel(quantity), label]);
  return placed.filter(([pixel]) => pixel > -1 && pixel < room + 1);
}

/** Powers of ten, and between them 2 and 5 if there are few. */
function decades(low, high) {
  const marks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++) {
    for (const n of high > 100 * low ? [1] : [1, 2, 5]) marks.push(Number(`${n}e${power}`));
  }
  return marks.map((quantity) => [quantity, String(quantity)]);
}

/** A task or a worker is a band, whose number stands in its middle. */
function evenMarks({ unit }, low, high, count) {
  const least = Math.max((high - low) / Math.max(count, 2), unit ? 1 : 0);
  const decade = 10 ** Math.floor(Math.log10(least));
  const decimal = [1, 2, 5, 10].map((n) => n * decade).find((step) => step >= least);
  const step = { bytes: 2 ** Math.ceil(Math.log2(least)), worker: 1 }[unit] ?? decimal;
  const [multiple, suffix] = MULTIPLES[unit]?.find(([size]) => size <= step) ?? [1, ""];
  const [prefix, middle] = { task: ["", 0.5], worker: ["worker ", 0.5] }[unit] ?? ["", 0];
  const marks = [];
  for (let n = Math.floor(low / step); n * step <= high; n++) {
    const number = ((n * step) / multiple).toLocaleString("en", { maximumSignificantDigits: 12 });
    marks.push([n * step + middle, prefix + number + suffix]);
  }
  return marks;
}
