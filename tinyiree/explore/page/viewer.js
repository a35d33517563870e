// Zooming and panning a picture, and walking through its parts with the keyboard.

const VIEWER_HINT =
  "Point at a part for its details, and click it for its kernel or source line. Drag to pan, and " +
  "hold Ctrl to zoom with the wheel. Keys: + and − zoom, arrows choose a part, Enter opens it.";

/** The picture is made larger inside a box that scrolls. At zoom 1 it fits that box's width. */
class Viewer {
  constructor(title, svg, chart) {
    having(this, { svg, chart, zoom: 1, part: null });
    [this.least, this.most, this.factor] = chart ? [1, chart.mostZoom, 2] : [1 / 8, 16, Math.SQRT2];
    this.readout = having(make("p.readout", VIEWER_HINT), { role: "status" });
    this.viewport = having(make("div.viewport.scrolls", svg), {
      role: "application",
      ariaLabel: title,
      tabIndex: 0,
      onkeydown: (event) => this.pressKey(event),
      onpointerdown: (event) => this.drag(event),
      onpointerover: ({ target }) => this.describe(target.closest("g:has(> title)")),
      onscroll: () => chart?.redraw(this.viewport),
    });
    this.viewport.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
    const button = (text, ariaLabel, onclick) =>
      having(make("button.button", text), { ariaLabel, onclick });
    this.level = make("span.level.muted");
    this.buttons = make(
      "div.zoom",
      button("−", "Zoom out", () => this.zoomTo(this.zoom / this.factor)),
      this.level,
      button("+", "Zoom in", () => this.zoomTo(this.zoom * this.factor)),
      button("Fit", "Fit to the pane", () => this.zoomTo(1)),
    );
    this.resize();
    if (chart) new ResizeObserver(() => chart.redraw(this.viewport)).observe(this.viewport);
  }

  resize() {
    this.level.textContent = `${rounded(this.zoom)}×`;
    const fitted = `min(100%, ${this.svg.getAttribute("width")}px)`;
    if (this.chart) this.chart.resize(this.zoom);
    else having(this.svg.style, { width: `calc(${fitted} * ${this.zoom})`, height: "auto" });
  }

  /** The point stays where it is on the screen. By default it is the chosen part, or the middle. */
  zoomTo(zoom, point = this.focalPoint()) {
    const before = this.svg.getBoundingClientRect();
    this.zoom = Math.max(this.least, Math.min(zoom, this.most));
    this.resize();
    const after = this.svg.getBoundingClientRect();
    this.viewport.scrollBy(
      after.x + ((point.x - before.x) / before.width) * after.width - point.x,
      after.y + ((point.y - before.y) / before.height) * after.height - point.y,
    );
    this.chart?.redraw(this.viewport);
  }

  focalPoint() {
    const middle = ({ x, y, width, height }) => ({ x: x + width / 2, y: y + height / 2 });
    const box = this.viewport.getBoundingClientRect();
    const point = this.part && middle(shapeOf(this.part).getBoundingClientRect());
    const isInside = ({ x, y }) =>
      x >= box.left && x <= box.right && y >= box.top && y <= box.bottom;
    if (point && isInside(point)) return point;
    // An arena fills from the bottom, and its middle is often empty.
    const bottom = box.top + this.viewport.clientHeight + 1;
    return this.chart?.y.unit === "bytes" ? { ...middle(box), y: bottom } : middle(box);
  }

  /** A pinch on a touchpad arrives as Ctrl and the wheel. The wheel alone scrolls, as ever. */
  turnWheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoomTo(this.zoom * 2 ** Math.max(-1, Math.min(-event.deltaY / 100, 1)), event);
  }

  /** For the mouse only: the browser pans for a finger. */
  drag(press) {
    if (press.pointerType !== "mouse" || press.button !== 0) return;
    const { viewport } = this;
    const [left, top] = [viewport.scrollLeft + press.x, viewport.scrollTop + press.y];
    viewport.onpointermove = (move) => {
      if (!move.buttons) return (viewport.onpointermove = null);
      if (Math.hypot(move.x - press.x, move.y - press.y) < 4 || press.target === viewport) return;
      viewport.setPointerCapture(move.pointerId); // so the click at the end of it hits no part
      viewport.scrollTo(left - move.x, top - move.y);
    };
  }

  describe(part) {
    const details = part?.querySelector("title").textContent.replaceAll("\n", " · ");
    if (details) this.readout.textContent = details;
  }

  /** A chart's parts are taken from left to right, and a graph's in the order of the program. */
  choose(distance) {
    const left = (part) => shapeOf(part).getBBox().x;
    this.parts ??= [...this.svg.querySelectorAll("g:has(> title)")].sort((a, b) =>
      this.chart ? left(a) - left(b) : 0,
    );
    if (!this.parts.length) return;
    const to = this.parts.indexOf(this.part) + distance;
    this.part?.classList.remove("chosen");
    this.part = this.parts[Math.max(0, Math.min(to, this.parts.length - 1))];
    this.part.classList.add("chosen");
    this.describe(this.part);
    reveal(shapeOf(this.part));
  }

  pressKey(event) {
    const arrow = (x, y) => () =>
      event.shiftKey ? this.viewport.scrollBy(80 * x, 80 * y) : this.choose(x + y);
    const zoomIn = () => this.zoomTo(this.zoom * this.factor);
    const actions = {
      "+": zoomIn,
      "=": zoomIn,
      "-": () => this.zoomTo(this.zoom / this.factor),
      0: () => this.zoomTo(1),
      ArrowLeft: arrow(-1, 0),
      ArrowRight: arrow(1, 0),
      ArrowUp: arrow(0, -1),
      ArrowDown: arrow(0, 1),
      Home: () => this.choose(-Infinity),
      End: () => this.choose(Infinity),
      Enter: () => this.part && openWhatIsBehind(this.part),
    };
    if (!actions[event.key] || isShortcut(event)) return;
    event.preventDefault();
    actions[event.key]();
  }
}

const shapeOf = (part) => part.querySelector("rect, circle");
