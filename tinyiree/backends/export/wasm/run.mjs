// Calls one function of the model, with a file of raw bytes for each argument and each result.

import { readFileSync, statSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";

import { ARRAYS, find, functions, length, load, spelled } from "./model.mjs";

const USAGE = "usage: node run.mjs [--function=NAME] [--repeat=N] IN... OUT...";
const OPTIONS = { function: { type: "string" }, repeat: { type: "string" }, help: { type: "boolean" } };

async function main() {
  const { values: flags, positionals: files } = parseArgs({ options: OPTIONS, allowPositionals: true });
  if (flags.help) return console.log([USAGE, ...[...functions.values()].map(describe)].join("\n"));
  if (!/^[1-9]\d{0,6}$/.test(flags.repeat ?? "1")) {
    throw new Error(`--repeat takes a number from 1 to 9999999, not '${flags.repeat}'`);
  }
  const name = flags.function ?? (functions.size === 1 ? [...functions.keys()][0] : "main");
  const signature = find(functions, "function", name), count = signature.arguments.length;
  if (files.length !== count + signature.results.length) {
    const wanted = `${count} input and ${signature.results.length} output files`;
    throw new Error(`${describe(signature)} takes ${wanted}, but got ${files.length} in all\n${USAGE}`);
  }
  const arrays = signature.arguments.map((tensor, n) => readTensor(files[n], tensor));

  const model = await load(), times = [];
  let results;
  while (times.length < Number(flags.repeat ?? 1)) {
    const start = performance.now();
    results = model.call(name, ...arrays);
    times.push(performance.now() - start);
  }
  results.forEach((array, n) => writeFileSync(files[count + n], array));
  if (flags.repeat) console.log(times.sort((a, b) => a - b)[times.length >> 1].toFixed(6));
}

function describe(signature) {
  const list = (tensors) => `(${tensors.map(spelled).join(", ")})`;
  return `@${signature.name}${list(signature.arguments)} -> ${list(signature.results)}`;
}

function readTensor(file, tensor) {
  if (statSync(file).isDirectory()) throw new Error(`${file}: is a directory`);
  const bytes = readFileSync(file), array = new ARRAYS[tensor.type](length(tensor));
  if (bytes.length !== array.byteLength) {
    throw new Error(`${file} has ${bytes.length} bytes, but ${spelled(tensor)} takes ${array.byteLength}`);
  }
  new Uint8Array(array.buffer).set(bytes);
  return array;
}

main().catch((error) => {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
});
