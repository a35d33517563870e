// Calls model.wasm, under Node or in a browser. `tinyiree export` wrote both.
//
//   import { load } from "./model.mjs";
//   const model = await load();
//   const [scores] = model.call("main", new Float32Array(784));
//
// A tensor is a flat typed array, in row-major order.

const DESCRIPTION = {/* the export fills this in */};

// JavaScript has no arrays of the last six types. Those hold the bits, or (real, imaginary) pairs.
export const ARRAYS = {
  i1: Uint8Array, f32: Float32Array, f64: Float64Array,
  i8: Int8Array, i16: Int16Array, i32: Int32Array, i64: BigInt64Array,
  ui8: Uint8Array, ui16: Uint16Array, ui32: Uint32Array, ui64: BigUint64Array,
  i4: Uint8Array, ui4: Uint8Array, f16: Uint16Array, bf16: Uint16Array,
  "complex<f32>": Float32Array, "complex<f64>": Float64Array,
};

/** Of the signatures. The other files of the same export have it too. */
export const { checksum } = DESCRIPTION;

/** The public functions by name, each as {name, arguments, results}. A tensor is {type, shape}. */
export const functions = new Map(DESCRIPTION.functions.map((each) => [each.name, each]));

/** The mutable globals by name, each as {type, shape}. */
export const globals = new Map(DESCRIPTION.globals.map((each) => [each.name, each]));

// An argument whose value fixed a shape has that value as `fixed`. It comes here as bytes.
for (const tensor of DESCRIPTION.functions.flatMap((each) => each.arguments)) {
  if (tensor.fixed) tensor.fixed = [...new ARRAYS[tensor.type](Uint8Array.from(tensor.fixed).buffer)];
}

/** A model with its own memory and state. `source` is model.wasm's URL, path or bytes. */
export async function load(source = new URL("model.wasm", import.meta.url)) {
  const isPlace = typeof source === "string" || source instanceof URL;
  const { instance } = await WebAssembly.instantiate(isPlace ? await read(source) : source);
  if (instance.exports.checksum?.() !== checksum) {
    throw new Error("model.wasm and model.mjs are from different exports");
  }
  return new Model(instance.exports);
}

async function read(place) {
  if (globalThis.process?.versions?.node && !/^(https?|data):/.test(place)) {
    const { readFile } = await import("node:fs/promises");
    return readFile(/^file:/.test(place) ? new URL(place) : place);
  }
  const response = await fetch(place, { cache: "no-cache" }); // never an earlier export's weights
  if (!response.ok) throw new Error(`cannot fetch ${place}: status ${response.status}`);
  return response.arrayBuffer();
}

class Model {
  #wasm;

  constructor(wasm) {
    this.#wasm = wasm;
    this.reset();
  }

  /** Returns a list of new arrays, one for each result. */
  call(name, ...arrays) {
    const signature = checkArguments(name, arrays), buffers = this.#wasm.buffers();
    signature.arguments.forEach((tensor, n) => this.#view(buffers, tensor).set(arrays[n]));
    this.#wasm[`call_${DESCRIPTION.functions.indexOf(signature)}`]();
    return signature.results.map((tensor) => this.#view(buffers, tensor).slice());
  }

  getGlobal(name) {
    return this.#view(this.#wasm.state(), checkGlobal(name)).slice();
  }

  setGlobal(name, array) {
    this.#view(this.#wasm.state(), checkGlobal(name, array)).set(array);
  }

  /** Gives all globals their first values. */
  reset() {
    this.#wasm.reset();
  }

  #view(base, tensor) {
    return new ARRAYS[tensor.type](this.#wasm.memory.buffer, base + tensor.offset, length(tensor));
  }
}

/** How many numbers the tensor's typed array holds. */
export function length({ type, shape }) {
  return shape.reduce((product, size) => product * size, type.startsWith("complex") ? 2 : 1);
}

/** The tensor's type, as in 2x3xf32. */
export function spelled({ type, shape }) {
  return [...shape, type].join("x");
}

/** The function's signature. Throws unless it can be called with `arrays`. */
export function checkArguments(name, arrays) {
  const signature = find(functions, "function", name), count = signature.arguments.length;
  if (arrays.length !== count) {
    throw new TypeError(`@${name} takes ${count} argument${count === 1 ? "" : "s"}, not ${arrays.length}`);
  }
  signature.arguments.forEach((tensor, n) => check(`argument ${n} of @${name}`, tensor, arrays[n]));
  return signature;
}

/** The global's type. Throws unless it can hold the array, if one is given. */
export function checkGlobal(name, ...arrays) {
  const tensor = find(globals, "mutable global", name);
  for (const array of arrays) check(`@${name}`, tensor, array);
  return tensor;
}

export function find(table, kind, name) {
  if (table.has(name)) return table.get(name);
  const known = [...table.keys()].map((each) => `@${each}`).join(", ") || "none";
  const given = typeof name === "string" ? `@${name}` : "without a name";
  throw new RangeError(`there is no ${kind} ${given}; this model has ${known}`);
}

function check(what, tensor, array) {
  // `instanceof` would refuse an array from another frame. A canvas's pixels are bytes too.
  const given = Object.prototype.toString.call(array).slice(8, -1).replace("Clamped", "");
  const wanted = ARRAYS[tensor.type].name, start = `${what} is ${spelled(tensor)}, so it needs`;
  if (given !== wanted) throw new TypeError(`${start} the class ${wanted}, not ${given}`);
  if (array.length !== length(tensor)) {
    throw new RangeError(`${start} the length ${length(tensor)}, not ${array.length}`);
  }
  if (tensor.fixed?.some((value, n) => value !== array[n])) {
    throw new RangeError(`${what} must be [${tensor.fixed}], for which the shapes were exported`);
  }
}
