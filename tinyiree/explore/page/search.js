// Search. The browser's own sees only the rows that are drawn, so this one looks at the data.

/**
 * All its words must occur in a line. `%3` does not find `%37`. `line 37` finds what came from that
 * source line, and a bare `37` finds that as well as the text.
 */
class Query {
  constructor(text) {
    const [, prefix, number] = text.trim().match(/^(line\s*|:)?(\d+)$/i) ?? [];
    const words = prefix ? [] : text.split(/\s+/).filter(Boolean);
    const escaped = (word) => word.replace(/[^\w%]/g, "\\$&");
    const patterns = words.map((word) => escaped(word) + (/^%.*\d$/.test(word) ? "(?!\\d)" : ""));
    this.number = number && Number(number);
    this.patterns = patterns.map((pattern) => new RegExp(pattern, "i"));
    this.anyWord = words.length > 0 && new RegExp(`(${patterns.join("|")})`, "i");
    this.isEmpty = !number && !words.length;
  }

  hasNumber = (line) =>
    Boolean(this.number) && (line.number === this.number || line.origins.includes(this.number));

  hasWords = (text) => this.patterns.length > 0 && this.patterns.every((each) => each.test(text));

  matches = (line) => this.hasNumber(line) || this.hasWords(line.text);

  marked = (text) =>
    this.anyWord
      ? text.split(this.anyWord).map((part, n) => (n % 2 ? make("mark.found", part) : part))
      : text;
}

let query = new Query("");
let matches = []; // in the open view: each a `listing`, and the position `n` of a row
let current = -1;

function showSearch({ jumps }) {
  if (byId("find").value !== state.find) byId("find").value = state.find;
  byId("found").hidden = query.isEmpty;
  const listings = query.isEmpty ? [] : Listing.within(byId(state.view));
  const where = (test) =>
    listings.flatMap((listing) => listing.find(test).map((n) => ({ listing, n })));
  matches = where(query.matches);
  const [numbered] = query.number ? where(query.hasNumber) : [];
  const best = ({ listing, n }) => !numbered || (listing === numbered.listing && n === numbered.n);
  const isUnderCursor = ({ listing, n }) => listing === listings[0] && listing.cursor === n;
  if (jumps) showMatch(matches.findIndex(best));
  else describeMatch(matches.findIndex(isUnderCursor));
  if (!query.isEmpty && byId("elsewhere").query !== query) listOtherPlaces();
  if (document.activeElement !== byId("elsewhere")) byId("elsewhere").selectedIndex = 0;
}

function showMatch(number) {
  matches[number]?.listing.open(matches[number].n);
  describeMatch(number);
}

function describeMatch(number) {
  current = number;
  const total = counted(matches.length, "match", "matches");
  byId("tally").textContent = `${current < 0 ? "" : `${current + 1} of `}${total} here`;
  having(byId("follow-match"), {
    hidden: !matchedLine(),
    textContent: `Follow line ${matchedLine()}`,
  });
  document.querySelector(".listing.searched")?.classList.remove("searched");
  matches[current]?.listing.element.classList.add("searched");
}

const matchedLine = () => matches[current]?.listing.originOf(matches[current].n);

function stepThroughMatches(direction) {
  const from = current < 0 && direction < 0 ? 0 : current;
  if (matches.length) showMatch((from + direction + matches.length) % matches.length);
}

/** Every listing of the page that has a match, as a label, a count and the way there. */
function otherPlaces() {
  const place = (label, lines, change) => [label, lines.filter(query.matches).length, change];
  const inStage = ({ name, lines, remarks }, step) => {
    const change = { view: "passes", pass: PLACES.pass[step] };
    return [
      place(step ? `After ${name}` : "At the start", lines, { ...change, pane: "changes" }),
      place(`Remarks of ${name}`, remarks, { ...change, pane: "remarks" }),
    ];
  };
  const inKernel = (kernel) =>
    Object.entries(FORMS).map(([form, [label]]) => {
      // Machine code is long, so it is cut into lines only if the words occur in it at all.
      const isHopeless = typeof kernel[form] === "string" && !query.hasWords(kernel[form]);
      const change = { view: "kernels", kernel: kernel.name, form };
      return place(
        `${label} of ${kernel.name}`,
        isHopeless ? [] : kernelLines(kernel, form),
        change,
      );
    });
  const source = place("Your program", data.source, { view: "follow" });
  const all = [source, ...data.stages.flatMap(inStage), ...data.kernels.flatMap(inKernel)];
  return all.filter(([, count]) => count > 0);
}

function listOtherPlaces() {
  const places = otherPlaces();
  const options = places.map(([label, count]) => make("option", `${label} (${spelled(count)})`));
  const select = fill(
    byId("elsewhere"),
    make("option", `Found in ${counted(places.length, "listing")}`),
    options,
  );
  having(select, { query, places, disabled: !places.length });
  select.onchange = () => select.selectedIndex && searchIn(places[select.selectedIndex - 1]);
}

const searchIn = ([, , change]) => go({ ...change, find: state.find });

/** Enter follows the match. If it is followed already, or cannot be, Enter goes on to the next. */
function pressEnter() {
  const [first] = byId("elsewhere").places ?? [];
  if (query.isEmpty) return;
  if (!matches.length) return first && searchIn(first);
  const isFollowable = () =>
    matchedLine() && (state.view !== "follow" || matchedLine() !== state.line);
  if (!isFollowable()) stepThroughMatches(1);
  if (isFollowable()) follow(matchedLine());
}

function pressKeyInSearch(event) {
  const actions = {
    ArrowDown: () => stepThroughMatches(1),
    ArrowUp: () => stepThroughMatches(-1),
    Enter: () => (event.shiftKey ? stepThroughMatches(-1) : pressEnter()),
    Escape: () => {
      matches[current]?.listing.element.focus({ preventScroll: true });
      go({ find: "" }, { replaces: true });
    },
  };
  if (!actions[event.key] || event.isComposing) return;
  event.preventDefault();
  actions[event.key]();
}
