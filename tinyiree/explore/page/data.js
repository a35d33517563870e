// What `data.py` gathered, unpacked.
//
// Each row of a listing, be it code or a remark, becomes a line: an object with its `text`, the
// `number` to show beside it, and its `origins`, which are the source lines that it came from.

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const data = await unpack(byId("data").textContent);

const texts = data.texts.map((tokens) => tokens.map(([, word]) => word).join(""));

function toLine([position, indent, origins]) {
  const [text, tokens] = [texts[position], data.texts[position]];
  return { text, tokens, indent, origins, number: origins[0] };
}

/** A remark can be found by the pass's names for its values, and by the program's. */
function toRemark({ parts, origins }) {
  const names = parts.filter(Array.isArray).map(([name]) => name);
  const wording = parts.map((part) => (Array.isArray(part) ? part[1] : part)).join("");
  return { text: [wording, ...names].join(" "), parts, origins, number: origins[0] };
}

data.source = data.source.map(({ number, line }) => ({ ...toLine(line), number }));
for (const stage of data.stages) {
  stage.lines = stage.lines.map(toLine);
  stage.remarks = (stage.remarks ?? []).map(toRemark);
}

/** A kernel in one of its forms. Machine code is one text; the others are highlighted lines. */
function kernelLines(kernel, form) {
  const plain = (text) => ({ text, tokens: [["", text]], indent: 0, origins: [] });
  const numbered = (lines) => lines.map((line, n) => having(line, { number: n + 1 }));
  const code = kernel[form] ?? "The kernel did not compile.";
  kernel.lines ??= {};
  if (form === "dispatch") return (kernel.lines[form] ??= code.map(toLine));
  return (kernel.lines[form] ??= numbered(
    Array.isArray(code) ? code.map(toLine) : code.trimEnd().split("\n").map(plain),
  ));
}
