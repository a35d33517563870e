// Listings: long lists of code or remarks, of which only the rows near the screen are drawn.

const CHUNK = 10; // rows that are drawn together
const CONTEXT = 2; // rows that stay unfolded on each side of one that matters

/**
 * One tab stop, with a cursor that the arrow keys move. Enter follows the row under the cursor.
 * `linesOf` gives the lines in a row. With `matters`, rows far from any that matters are folded.
 */
class Listing {
  static made = 0;

  constructor(label, rows, draw, { linesOf = (line) => [line], matters = null } = {}) {
    having(this, { rows, draw, linesOf, cursor: 0, id: `listing-${Listing.made++}` });
    this.folds = matters ? findFolds(rows.map(matters)) : [];
    this.looks = Listing.looks();
    this.chunks = Array.from({ length: Math.ceil(rows.length / CHUNK) }, (_, n) => this.chunk(n));
    this.element = having(make("div.listing", this.chunks), {
      listing: this,
      role: "listbox",
      ariaLabel: label,
      tabIndex: 0,
      onkeydown: (event) => this.pressKey(event),
      onclick: ({ target }) => this.click(target.closest("[role=option]")),
    });
    this.element.dataset.name = label;
    this.chunks[0]?.draw();
    this.markCursor();
  }

  /** All that changes how a row is drawn. */
  static looks = () => JSON.stringify([state.line, state.find]);

  /** The listings under an element, from top to bottom. */
  static within = (element) => [...element.querySelectorAll(".listing")].map((e) => e.listing);

  chunk(number) {
    const positions = [...Array(CHUNK).keys()].map((n) => number * CHUNK + n);
    const shown = () => positions.filter((n) => n < this.rows.length && !this.isHidden(n));
    const chunk = make("div");
    chunk.style.height = `${shown().length * 2.5}em`; // a guess, until it is drawn
    chunk.draw = () => {
      nearScreen.unobserve(chunk);
      fill(
        chunk,
        shown().map((n) => this.option(n)),
      ).style.height = "";
      chunk.isDrawn = true;
    };
    nearScreen.observe(chunk);
    return chunk;
  }

  /** A closed fold takes the place of its first row, and hides the others. */
  isHidden = (n) => Boolean(this.folds[n]) && this.folds[n].start !== n;

  option(n) {
    const fold = this.folds[n];
    const element = fold
      ? make("div.fold", `Show ${counted(fold.size, "unchanged line")}`)
      : this.draw(this.rows[n], n);
    const ariaSelected = n === this.cursor;
    return having(element, { id: `${this.id}-${n}`, role: "option", ariaSelected, position: n });
  }

  redraw() {
    for (const chunk of this.chunks) if (chunk.isDrawn) chunk.draw();
  }

  refresh() {
    if (this.looks !== Listing.looks()) this.redraw();
    this.looks = Listing.looks();
  }

  unfold(n) {
    const { start, size } = this.folds[n];
    this.folds.fill(undefined, start, start + size);
    this.redraw();
  }

  /** The positions of the rows in which some line passes the test. */
  find = (test) => [...this.rows.keys()].filter((n) => this.linesOf(this.rows[n]).some(test));

  markCursor() {
    const option = this.element.querySelector(`#${this.id}-${this.cursor}`);
    for (const old of this.element.querySelectorAll("[aria-selected=true]"))
      old.ariaSelected = false;
    if (option) option.ariaSelected = true;
    this.element.setAttribute("aria-activedescendant", option?.id ?? "");
    return option;
  }

  moveTo(n) {
    this.cursor = n;
    const at = Math.floor(n / CHUNK);
    for (const chunk of this.chunks.slice(Math.max(0, at - 2), at + 3)) {
      if (!chunk.isDrawn) chunk.draw();
    }
    reveal(this.markCursor());
  }

  /** Like `moveTo`, but for a row that must be seen even if it is folded. */
  open(n) {
    if (this.folds[n]) this.unfold(n);
    this.moveTo(n);
  }

  /** Shows where the followed line is, unless the cursor is there already. */
  openFollowed() {
    const found = this.find(isFollowed);
    if (found.length) this.open(found.includes(this.cursor) ? this.cursor : found[0]);
  }

  click(option) {
    if (!option) return;
    this.cursor = option.position;
    if (this.folds[this.cursor]) this.unfold(this.cursor);
    this.markCursor();
  }

  /** The source line behind a row, if it has one. */
  originOf = (n) => this.linesOf(this.rows[n]).flatMap((line) => line.origins)[0];

  /** In a line's own story, a remark leads to the other line that it names. */
  followCursor() {
    const other = this.rows[this.cursor].origins?.find((line) => line !== state.line);
    follow((state.view === "follow" && other) || this.originOf(this.cursor));
  }

  pressKey(event) {
    const distance = { ArrowUp: -1, ArrowDown: 1, PageUp: -15, PageDown: 15 }[event.key];
    const shown = [...this.rows.keys()].filter((n) => !this.isHidden(n));
    const ends = { Home: 0, End: shown.length - 1 };
    const to = distance ? shown.indexOf(this.cursor) + distance : ends[event.key];
    if (isShortcut(event) || (to === undefined && event.key !== "Enter")) return;
    event.preventDefault();
    if (to !== undefined) this.moveTo(shown[Math.max(0, Math.min(to, ends.End))]);
    else if (this.folds[this.cursor]) this.open(this.cursor);
    else if (this.originOf(this.cursor)) this.followCursor();
  }
}

const nearScreen = new IntersectionObserver(
  (entries) => entries.forEach(({ target, isIntersecting }) => isIntersecting && target.draw()),
  { rootMargin: "250px", scrollMargin: "250px" },
);

/** For each row, the fold that holds it, if any does. A single row is not worth folding. */
function findFolds(mattering) {
  const isNear = (n) => mattering.slice(Math.max(0, n - CONTEXT), n + CONTEXT + 1).includes(true);
  const folds = [];
  for (const n of mattering.keys()) {
    if (isNear(n)) continue;
    folds[n] = folds[n - 1] ?? { start: n, size: 0 };
    folds[n].size += 1;
  }
  return folds.map((fold) => (fold.size > 1 ? fold : undefined));
}

// The two kinds of line

const isFollowed = (line) => line.origins.includes(state.line);

const follow = (line) => go({ view: "follow", line });

function drawLine(line, ...children) {
  const element = make("div.line", make("span.gutter", line.number), children);
  if (line.origins.length) element.dataset.line = line.origins[0];
  element.classList.toggle("followed", isFollowed(line));
  element.classList.toggle("match", query.matches(line));
  return element;
}

/** `changed` holds the positions of tokens to mark. */
function codeLine(line, { sign = "", changed = null } = {}) {
  const isMatch = query.matches(line);
  const tokens = line.tokens.map(([kind, text], position) => {
    const word = isMatch ? query.marked(text) : text;
    if (changed?.has(position)) return make(`mark.${kind}`, word);
    return ["", "w", "p", "n"].includes(kind) ? word : make(`span.${kind}`, word);
  });
  const code = make("code", tokens);
  code.style.setProperty("--indent", Math.min(line.indent, 24));
  return drawLine(line, sign && make("span.sign", sign), code);
}

/** Each value that a remark names leads to its source line. */
function remarkLine(remark) {
  const marked = (text) => (query.matches(remark) ? query.marked(text) : text);
  const mention = ([name, wording, line]) => {
    const element = having(make("span.text", marked(wording)), { title: `line ${line}` });
    element.dataset.line = line;
    return [element, !wording.endsWith(name) && make("span.alias", " (", marked(name), ")")];
  };
  const parts = remark.parts.map((part) => (Array.isArray(part) ? mention(part) : marked(part)));
  return drawLine(remark, make("span.remark", parts));
}

const codeBlock = (label, lines, style = "") =>
  make(`div.code.${style}`, new Listing(label, lines, (line) => codeLine(line)).element);

const remarkBlock = (label, remarks) =>
  make("div.remarks", new Listing(label, remarks, remarkLine).element);
