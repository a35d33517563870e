// NumPy's file format: "\x93NUMPY", a version, the length of a header, the header, the elements.
// The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }

import { COMPLEX, formatType, sizeOf, valueOfI4, zeros } from "./notation.js";

const MAGIC = [0x93, ...new TextEncoder().encode("NUMPY")];
// NumPy's code and name for each element type. It has none for bf16, i4 and ui4.
const DTYPES = [
  ["i1", "b1", "bool"], ["f16", "f2", "float16"], ["f32", "f4", "float32"], ["f64", "f8", "float64"],
  ...[8, 16, 32, 64].map((bits) => [`i${bits}`, `i${bits / 8}`, `int${bits}`]),
  ...[8, 16, 32, 64].map((bits) => [`ui${bits}`, `u${bits / 8}`, `uint${bits}`]),
  [COMPLEX, "c8", "complex64"], ["cf128", "c16", "complex128"],
  ["bf16", "V2", "bfloat16"], ["i4", "i1", "int8"], ["ui4", "u1", "uint8"],
].map(([type, code, name]) => ({ type, code, name }));

const dtypeOf = (type) => DTYPES.find((each) => each.type === type);
const widened = (type, data) => (type === "i4" ? data.map(valueOfI4) : data);

/** Reads the bytes of a file, which must hold an array of the `expected` shape and type. */
export function readNpy(bytes, expected) {
  const { byteOrder, code, isFortran, shape, start } = readHeader(bytes);
  const type = DTYPES.find((each) => each.code === code)?.type;
  const { code: wantedCode, name } = dtypeOf(expected.type);
  if (code !== wantedCode || String(shape) !== String(expected.shape)) {
    const held = type ? formatType({ shape, type }) : `elements of NumPy's type ${code}`;
    const advice = code === wantedCode ? `reshape([${expected.shape}])` : `astype("${name}")`;
    throw new Error(`the file holds ${held}, not ${formatType(expected)}. Save array.${advice}`);
  }
  let data = zeros(expected);
  if (bytes.length - start !== data.byteLength) {
    const sizes = `${data.byteLength} bytes of elements, but it has ${bytes.length - start}`;
    throw new Error(`the file's header declares ${sizes}`);
  }
  const raw = new Uint8Array(data.buffer), width = data.BYTES_PER_ELEMENT;
  raw.set(bytes.subarray(start));
  if (byteOrder === ">") {
    for (let at = 0; at < raw.length; at += width) raw.subarray(at, at + width).reverse();
  }
  if (isFortran) data = toRowMajor(data, shape, type === COMPLEX ? 2 : 1);
  if (type === "i1") data = data.map(Boolean); // kernels count on a true being 1
  if (expected.type.endsWith("i4")) {
    const half = data.map((byte) => byte & 15);
    if (widened(expected.type, half).some((byte, n) => byte !== data[n])) {
      throw new Error(`the file holds a value that does not fit in ${expected.type}`);
    }
    data = half;
  }
  return { shape, type: expected.type, data };
}

function readHeader(bytes) {
  if (bytes[0] === 0x50 && bytes[1] === 0x4b) {
    throw new Error("a .npz file is a zip of .npy files: unzip it, and choose one of those");
  }
  if (bytes.length < 12 || MAGIC.some((byte, at) => bytes[at] !== byte)) {
    throw new Error("this is not a .npy file: write it with numpy.save");
  }
  const view = new DataView(bytes.buffer, bytes.byteOffset), version = bytes[6];
  const [first, length] =
    version === 1 ? [10, view.getUint16(8, true)] : [12, view.getUint32(8, true)];
  const header = new TextDecoder().decode(bytes.subarray(first, first + length));
  const descr = header.match(/'descr': *'([<>|=]?)([^']*)'/);
  const order = header.match(/'fortran_order': *(True|False)/);
  const sizes = header.match(/'shape': *\(([\d, L]*)\)/);
  if (/'descr': *\[/.test(header)) throw new Error("the file holds records, not numbers");
  if (!descr || !order || !sizes || first + length > bytes.length) {
    throw new Error("the file's header is damaged");
  }
  const shape = (sizes[1].match(/\d+/g) ?? []).map(Number), isFortran = order[1] === "True";
  return { byteOrder: descr[1], code: descr[2], isFortran, shape, start: first + length };
}

/** In Fortran's order the first index changes fastest. `numpy.save` uses it for a transpose. */
function toRowMajor(data, shape, parts) {
  const strides = shape.map((_, axis) => sizeOf(shape.slice(0, axis)));
  return data.map((_, n) => {
    let position = Math.floor(n / parts), offset = 0;
    for (let axis = shape.length - 1; axis >= 0; axis--) {
      offset += (position % shape[axis]) * strides[axis];
      position = Math.floor(position / shape[axis]);
    }
    return data[offset * parts + (n % parts)];
  });
}

/** A file for `numpy.load`. */
export function writeNpy({ shape, type, data }) {
  const sizes = shape.map((size) => `${size},`).join(" ");
  const text = `{'descr': '<${dtypeOf(type).code}', 'fortran_order': False, 'shape': (${sizes}), }`;
  const length = Math.ceil((text.length + 11) / 64) * 64 - 10; // the elements are aligned
  const start = new Uint8Array([...MAGIC, 1, 0, length % 256, length >> 8]);
  return new Blob([start, text.padEnd(length - 1), "\n", widened(type, data)]);
}
