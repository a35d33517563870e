// Where the reader is. Every click and key changes `state` through `go`, which draws the view again
// and tells the browser, so that Back, Forward, a reload and a bookmark all lead to the same place.

const VIEWS = {
  ...(data.comparison && { compare: showComparison }),
  passes: showPasses,
  follow: showStory,
  kernels: showKernels,
  pictures: showPictures,
  words: () => {},
};

const namesOf = (things) => things.map(({ name }) => name);

/** What each field of the state may be. The first is its default, which the URL leaves out. */
const PLACES = {
  view: Object.keys(VIEWS),
  pass: ["", ...namesOf(data.stages.slice(1)), ...namesOf(data.failure ? [data.failure] : [])],
  pane: ["changes", "remarks"],
  kernel: namesOf(data.kernels),
  form: [...new Set(["python", ...Object.keys(FORMS)])],
  picture: Object.keys(PICTURES),
  tiles: namesOf(data.tiles),
  order: Object.keys(ORDERS),
  theme: ["", "light", "dark"],
};

/** A bookmark may be older than the page. What the page no longer has becomes the default. */
function fromAddress(address) {
  const given = new URLSearchParams(address.replace(/^#/, ""));
  const fields = Object.entries(PLACES).map(([field, choices]) => [
    field,
    choices.includes(given.get(field)) ? given.get(field) : choices[0],
  ]);
  const line = Number(given.get("line"));
  const isLine = line > 0 && data.source.some(({ number }) => number === line);
  return {
    ...Object.fromEntries(fields),
    line: isLine ? line : null,
    find: given.get("find") ?? "",
  };
}

function toAddress() {
  const isSet = ([field, value]) => value && value !== PLACES[field]?.[0];
  return `#${new URLSearchParams(Object.entries(state).filter(isSet))}`;
}

const state = fromAddress(location.hash);

/** In a notebook the page has no URL of its own, but it still has a history. */
function record(replaces) {
  const address = toAddress();
  const method = replaces || address === history.state ? "replaceState" : "pushState";
  history[method](address, "", location.protocol === "about:" ? null : address);
}

/** With `replaces`, the change is one of many in a row, as in typing, and Back skips them all. */
function go(change, { replaces = false } = {}) {
  const focused = document.activeElement;
  having(state, change);
  if ("find" in change) query = new Query(state.find);
  document.documentElement.style.colorScheme = state.theme;
  for (const tab of byId("tabs").children) {
    tab.ariaCurrent = tab.dataset.view === state.view;
    byId(tab.dataset.view).hidden = tab.dataset.view !== state.view;
  }
  byId("found").hidden = query.isEmpty; // first, since it takes room from the panes
  VIEWS[state.view]();
  for (const listing of Listing.within(byId(state.view))) listing.refresh();
  const isAimless = !state.line && "pass" in change;
  showSearch({ jumps: isAimless || ("find" in change && !change.line) });
  keepFocus(focused);
  record(replaces);
}

/** If the focused element has gone, its like takes over, or else the heart of the view. */
function keepFocus(old) {
  if (old === document.body || old.checkVisibility()) return;
  const view = byId(state.view);
  const like = [...view.querySelectorAll("[data-name]")].find(
    (element) => element.dataset.name === old.dataset.name && element.checkVisibility(),
  );
  const heart = view.querySelector(".main .listing, .viewport") ?? view.querySelector(".pane");
  (like ?? heart).focus({ preventScroll: true });
}

const MOST_KEPT = 30;

/**
 * Fills a pane with `draw()`, or with what it last held for the same `key`, scrolled, zoomed and
 * unfolded as the reader left it. Returns whether it was drawn anew.
 */
function show(pane, key, draw) {
  const name = JSON.stringify(key);
  if (pane.shows === name) return false;
  const kept = (pane.kept ??= new Map());
  const boxes = [pane, ...pane.querySelectorAll(".scrolls")];
  const scrolls = boxes.map((box) => [box, box.scrollLeft, box.scrollTop]);
  kept.set(pane.shows, { children: [...pane.children], scrolls });
  const old = kept.get(name);
  kept.delete(name);
  if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value);
  fill(pane, old?.children ?? draw()).shows = name;
  for (const [box, left, top] of old?.scrolls ?? [[pane, 0, 0]]) box.scrollTo(left, top);
  return !old;
}

/** The theme is no place, so Back leaves it alone. It is also kept for other pages, if it can be. */
function storedTheme(theme) {
  try {
    if (theme) localStorage.setItem("tinyiree-theme", theme);
    return localStorage.getItem("tinyiree-theme") ?? "";
  } catch {
    return ""; // a notebook's sandbox has no storage
  }
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (state.theme || system) === "dark" ? "light" : "dark";
  storedTheme(theme);
  go({ theme }, { replaces: true });
}

function returnToAddress() {
  const place = fromAddress(history.state ?? location.hash);
  go({ ...place, theme: state.theme || place.theme || storedTheme() }, { replaces: true });
}
