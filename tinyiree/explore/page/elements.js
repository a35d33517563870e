// Making elements. All the scripts are joined into one module, in which this comes first. Text
// reaches the page as text nodes only, never as markup.

const byId = (id) => document.getElementById(id);

/** `make("p.muted", "text", child)`. Children may be in arrays; `null` and `false` are left out. */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ");
  return fill(element, ...children);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const having = Object.assign;

/** A button that changes the state. */
function link(selector, change, ...children) {
  const button = having(make(selector, ...children), { onclick: () => go(change) });
  button.dataset.name = JSON.stringify(change); // by which it gets the focus back after a redraw
  return button;
}

/** A row of buttons that set one field of the state. */
function switcher(field, labels) {
  const buttons = Object.entries(labels).map(([value, label]) =>
    having(link("button.button", { [field]: value }, label), {
      ariaCurrent: state[field] === value,
    }),
  );
  return make("div.switcher", buttons);
}

/** Makes many buttons one tab stop, within which the arrow keys move. */
function oneTabStop(element, { selects = false } = {}) {
  const buttons = [...element.querySelectorAll("button")];
  element.rest = (stop) => buttons.forEach((each) => (each.tabIndex = each === stop ? 0 : -1));
  element.rest(buttons[0]);
  element.onkeydown = (event) => {
    const at = buttons.indexOf(event.target);
    const down = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: buttons.length - 1 };
    const across = selects ? {} : { ArrowLeft: at - 1, ArrowRight: at + 1 };
    const next = buttons[{ ...down, ...across }[event.key]];
    if (!next || isShortcut(event)) return;
    event.preventDefault();
    element.rest(next);
    next.focus();
    if (selects) next.click();
  };
  return element;
}

const isShortcut = (event) => event.altKey || event.ctrlKey || event.metaKey;

/** A menu that sets one field of the state. Each entry has a `value` and a `text`. */
function menu(label, field, entries) {
  const options = entries.map(({ value, text }) => having(make("option", text), { value }));
  const select = having(make("select", options), { ariaLabel: label, value: state[field] });
  select.onchange = () => go({ [field]: select.value });
  select.dataset.name = label;
  return select;
}

/** The list beside a pane, for which a narrow screen shows a menu. It is drawn only once. */
function chooser(nav, field, entries) {
  if (!entries.length) return;
  if (!nav.firstChild) {
    const items = entries.map(({ value, text, heading, badge, style = "", title = text }) => [
      heading && make("p.phase", heading),
      having(link(`button.${style}`, { [field]: value }, make("span", text), badge), {
        title,
        value,
      }),
    ]);
    fill(
      nav,
      oneTabStop(make("div", items), { selects: true }),
      menu(nav.ariaLabel, field, entries),
    );
  }
  const [list, select] = nav.children;
  const buttons = [...list.querySelectorAll("button")];
  const chosen = buttons.find((button) => button.value === state[field]);
  for (const button of buttons) button.ariaCurrent = button === chosen;
  if (list.contains(document.activeElement)) chosen.focus({ preventScroll: true });
  list.rest(chosen);
  select.value = state[field];
  reveal(chosen);
}

/** Scrolls the boxes around an element, if need be. `scrollIntoView` would scroll a notebook too. */
function reveal(element) {
  const around = (inner) => inner.parentElement?.closest(".scrolls, .pane, .list");
  for (let box = around(element); box; box = around(box)) {
    const inner = element.getBoundingClientRect();
    const outer = box.getBoundingClientRect();
    if (inner.top < outer.top || inner.bottom > outer.bottom) {
      box.scrollTop += inner.top - outer.top - Math.max(0, outer.height - inner.height) / 3;
    }
    if (inner.left < outer.left || inner.right > outer.right) {
      box.scrollLeft += inner.left - outer.left - Math.max(0, outer.width - inner.width) / 2;
    }
  }
}

// Words and numbers

const spelled = (number) => number.toLocaleString("en");

const counted = (number, noun, plural = `${noun}s`) =>
  `${spelled(number)} ${number === 1 ? noun : plural}`;

const rounded = (number) => (number < 100 ? Number(number.toPrecision(3)) : Math.round(number));

function size(bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), 4);
  return `${rounded(bytes / 1024 ** power)} ${" KMGT"[power]}iB`;
}

function duration(seconds) {
  if (seconds < 1e-3) return `${rounded(seconds * 1e6)} µs`;
  return seconds < 1 ? `${rounded(seconds * 1e3)} ms` : `${rounded(seconds)} s`;
}

/** Text in which `backquotes` mark code. */
const prose = (text) => text.split("`").map((part, n) => (n % 2 ? make("code", part) : part));

const fact = (label, text) => make("li", `${label} `, make("b", text));
