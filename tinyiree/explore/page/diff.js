// The IR before a pass, beside the IR after it.

/** A step's rows, each with the line before and the line after, or `undefined` for none. */
function rowsOf(step) {
  const [before, after] = [data.stages[step - 1].lines, data.stages[step].lines];
  return data.stages[step].rows.map(([left, right]) => {
    const [old, now] = [before[left], after[right]];
    return { old, now, isChanged: old?.text !== now?.text };
  });
}

/** Rows far from any change, and from the followed line, are folded. */
function diff(rows) {
  const linesOf = ({ old, now }) => [now, old].filter(Boolean);
  const matters = (row) => row.isChanged || isFollowed(row.now);
  const { element } = new Listing("The IR", rows, diffRow, { linesOf, matters });
  const heading = make("div.row.heading", make("div", "Before"), make("div", "After"));
  return make("div.code.diff.main", heading, element);
}

function diffRow({ old, now, isChanged }) {
  const marks = isChanged && old && now ? changedTokens(old, now) : [];
  const cell = (line, kind, sign, changed) => {
    if (!line) return make("div.empty");
    const element = codeLine(line, { sign: isChanged ? sign : " ", changed });
    element.classList.add(isChanged ? kind : "same");
    return element;
  };
  return make("div.row", cell(old, "removed", "−", marks[0]), cell(now, "added", "+", marks[1]));
}

/** For each of two lines, the tokens outside their longest common subsequence. */
function changedTokens(...lines) {
  const [a, b] = lines.map(({ tokens }) => tokens.map(([, word]) => word));
  const [opA, opB] = lines.map(({ tokens }) => tokens.find(([kind]) => kind === "nb")?.[1]);
  const areUnrelated = a[0] !== b[0] && opA !== opB;
  if (areUnrelated || a.length * b.length > 250_000) return [];
  const longest = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      const skipping = Math.max(longest[i + 1][j], longest[i][j + 1]);
      longest[i][j] = a[i] === b[j] ? longest[i + 1][j + 1] + 1 : skipping;
    }
  }
  // Lines with little in common are easier to read with no marks at all.
  if (longest[0][0] < 0.7 * Math.min(a.length, b.length)) return [];
  const [removed, added] = [new Set(a.keys()), new Set(b.keys())];
  for (let i = 0, j = 0; i < a.length && j < b.length;) {
    if (a[i] === b[j]) {
      removed.delete(i++);
      added.delete(j++);
    } else if (longest[i + 1][j] >= longest[i][j + 1]) i++;
    else j++;
  }
  return [removed, added];
}
