// Tensors as IREE's tools spell them: `2x2xf32=[1 2][3 4]`. This is `cli/notation.py` again, for
// the element types that WebGPU can run. A tensor is {shape, type, data}, with a flat typed array.

import { ARRAYS, length } from "./wasm.js";

export const COMPLEX = "complex<f32>"; // takes two elements of a typed array

export const sizeOf = (shape) => shape.reduce((size, each) => size * each, 1);
export const formatType = ({ shape, type }) => [...shape, type.replace(COMPLEX, "cf64")].join("x");
export const zeros = (tensor) => new ARRAYS[tensor.type](length(tensor));
export const valueOfI4 = (bits) => (bits << 28) >> 28; // it is held in the low half of a byte

/** Reads `text`, which must have the `expected` shape and type. */
export function parseTensor(text, expected) {
  const wanted = formatType(expected);
  const match = text.trim().match(/^((?:\d+x)*)([a-z][^=\s]*)\s*(?:=(.*))?$/s);
  if (!match) throw new Error(`a value starts with its shape and type, as in ${wanted}=1`);
  const shape = match[1].split("x").slice(0, -1).map(Number);
  const type = match[2].replace(/^si(?=8|16|32|64)/, "i");
  const given = formatType({ shape, type });
  if (given !== wanted) throw new Error(`this must be ${wanted}, but it is ${given}`);
  if (match[3] === undefined && !shape.length) {
    throw new Error(`a scalar needs a value, as in ${wanted}=1`);
  }
  return { ...expected, data: parseElements(match[3] ?? "", expected) };
}

/** One element fills the tensor, and none stands for zero. Brackets mean nothing. */
function parseElements(text, { shape, type }) {
  const words = /[^\t "']/.test(text) ? (text.match(/[^\s,[\]"']+/g) ?? []) : ["0"];
  if (words.length !== 1 && words.length !== sizeOf(shape)) {
    const counts = `has ${sizeOf(shape)} elements, but ${words.length} are given`;
    throw new Error(`${formatType({ shape, type })} ${counts}`);
  }
  const parsers = {
    i1: parseBoolean, f32: parseReal, f16: parseHalf, bf16: parseHalf, [COMPLEX]: parseComplex,
  };
  const elements = words.flatMap((word) => {
    const element = (parsers[type] ?? parseInteger)(word.toLowerCase(), type);
    if (element !== undefined) return element;
    throw new Error(`'${word}' is not a value of type ${formatType({ shape: [], type })}`);
  });
  return zeros({ shape, type }).map((_, n) => elements[n % elements.length]);
}

// Each of these gives undefined for a word that is not a value of its type.

function parseBoolean(word) {
  if (/^(0?0|false)$/.test(word)) return 0;
  if (/^(0?1|true)$/.test(word)) return 1;
}

function parseInteger(word, type) {
  if (/^[+-]?0+([89]|[1-9]\d+)$/.test(word)) {
    throw new Error(`'${word}' starts with 0, which IREE reads as octal: leave the 0 out`);
  }
  const match = word.match(/^([+-]?)(0x[\da-f]+|\d+)$/);
  if (!match) return;
  const number = match[1] === "-" ? -BigInt(match[2]) : BigInt(match[2]);
  const bits = Number(type.match(/\d+/));
  const wrap = type.startsWith("u") ? BigInt.asUintN : BigInt.asIntN;
  // A signless integer may be written as unsigned: 200 is the i8 -56.
  if (number !== wrap(bits, number) && number !== BigInt.asUintN(bits, number)) return;
  return bits === 64 ? number : Number(BigInt.asUintN(bits, number));
}

function parseReal(word) {
  const [, minus, digits] = word.match(/^(?:(-)|\+)?(.*)$/);
  const sign = minus ? -1 : 1;
  if (digits === "nan") return NaN;
  if (/^inf(inity)?$/.test(digits)) return sign * Infinity;
  let value = /^(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/.test(digits) ? Number(digits) : NaN;
  const hex = digits.match(/^0x(?=\.?[\da-f])([\da-f]*)(?:\.([\da-f]*))?(?:p([+-]?\d+))?$/);
  if (hex) {
    const [, whole, fraction = "", power = 0] = hex;
    value = parseInt(whole + fraction, 16) * 2 ** (Number(power) - 4 * fraction.length);
  }
  if (Number.isFinite(Math.fround(value))) return sign * value;
}

/** Either the bytes of both parts, as IREE prints them, or Python's `1-2j`. */
function parseComplex(word) {
  if (/^[\da-f]{16}$/.test(word)) {
    const bytes = Uint8Array.from(word.match(/../g), (byte) => parseInt(byte, 16));
    return [...new Float32Array(bytes.buffer)];
  }
  if (word.includes("x")) return;
  const bare = word.replace(/^\((.*)\)$/, "$1");
  const [, real, imaginary] = bare.match(/^(.*[^e](?=[+-]))?(.*)j$/) ?? [bare, bare, "0"];
  const parts = [real ?? "0", imaginary.replace(/^[+-]?$/, (sign) => `${sign}1`)].map(parseReal);
  if (!parts.includes(undefined)) return parts;
}

// A 16-bit float is held as its bits. They grow with its magnitude, up to those of infinity.
const HALVES = {
  f16: { fractionBits: 10, bias: 15, infinity: 0x7c00 },
  bf16: { fractionBits: 7, bias: 127, infinity: 0x7f80 },
};

function parseHalf(word, type) {
  const { fractionBits, bias, infinity } = HALVES[type], value = parseReal(word);
  if (value === undefined) return;
  const sign = word.startsWith("-") ? 0x8000 : 0, size = Math.abs(Math.fround(value));
  if (Number.isNaN(size)) return sign + infinity + 2 ** (fractionBits - 1);
  if (size === Infinity) return sign + infinity;
  const exponent = Math.max(Math.floor(Math.log2(size)), 1 - bias);
  const steps = size * 2 ** (fractionBits - exponent) + 2 ** 52 - 2 ** 52; // rounds ties to even
  const bits = (exponent + bias - 1) * 2 ** fractionBits + steps;
  if (bits < infinity) return sign + bits;
}

function valueOfHalf(bits, type) {
  const { fractionBits, bias, infinity } = HALVES[type];
  if (bits >= 0x8000) return -valueOfHalf(bits - 0x8000, type);
  if (bits >= infinity) return bits === infinity ? Infinity : NaN;
  const exponent = Math.max(bits >> fractionBits, 1);
  return (bits - ((exponent - 1) << fractionBits)) * 2 ** (exponent - bias - fractionBits);
}

/** The tensor's text, and whether it was cut short for being longer than `most` characters. */
export function formatTensor({ shape, type, data }, most) {
  let next = 0;
  function* pieces([size = 1, ...inner]) {
    for (let n = 0; n < size; n++) {
      if (inner.length) {
        yield "[";
        yield* pieces(inner);
        yield "]";
      } else {
        yield (n ? " " : "") + formatElement(data, next++, type);
      }
    }
  }
  let text = `${formatType({ shape, type })}=`;
  for (const piece of pieces(shape)) {
    if (text.length > most) return { text: `${text}...`, isAbridged: true };
    text += piece;
  }
  return { text, isAbridged: false };
}

function formatElement(data, n, type) {
  if (type === "f32") return formatFloat(data[n]);
  if (type in HALVES) return formatFloat(valueOfHalf(data[n], type));
  if (type === "i4") return String(valueOfI4(data[n]));
  if (type !== "i1" && type !== COMPLEX) return String(data[n]);
  // IREE shows the bytes of these.
  const element = type === COMPLEX ? data.slice(2 * n, 2 * n + 2) : data.slice(n, n + 1);
  const hex = (byte) => byte.toString(16).padStart(2, "0").toUpperCase();
  return Array.from(new Uint8Array(element.buffer), hex).join("");
}

/** Six digits, as C's `%G` writes them. */
function formatFloat(value) {
  if (Number.isNaN(value)) return "NAN";
  if (value < 0 || Object.is(value, -0)) return `-${formatFloat(-value)}`;
  if (value === Infinity) return "INF";
  // C rounds a tie to the even digit, and JavaScript would round it up.
  const tie = value.toExponential(30).match(/^(\d\.\d{4}[02468])50*(e.*)$/);
  const rounded = tie ? tie[1] + tie[2] : value.toExponential(5);
  const [digits, power] = rounded.split("e").map(Number);
  if (power >= -4 && power < 6) return String(Number(rounded));
  return `${digits}E${power < 0 ? "-" : "+"}${String(Math.abs(power)).padStart(2, "0")}`;
}
