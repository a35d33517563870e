// One engine on one model, for race_wasm.py. It writes the results, and prints a call's milliseconds.

import { readFileSync, writeFileSync } from "node:fs";
import { Session } from "node:inspector/promises";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const WARM_UP_MS = 1500; // V8 first runs code from a quick compiler, and then replaces what is hot
const ROUND_MS = 1500, LEAST_CALLS = 3;

const engine = process.argv[2], job = JSON.parse(process.argv[3]);
const { ARRAYS, functions, load } = await import(pathToFileURL(`${job.folder}/model.mjs`));
const tensors = functions.get("main").arguments;
const arrays = tensors.map(({ type }, n) => {
  return new ARRAYS[type](new Uint8Array(readFileSync(`${job.folder}/in${n}`)).buffer);
});

async function tinyiree() {
  const model = await load();
  return async () => model.call("main", ...arrays);
}

async function onnxruntime() {
  const ort = createRequire(`${job.npm}/`)("onnxruntime-web");
  ort.env.wasm.numThreads = 1;
  const options = { executionProviders: ["wasm"], graphOptimizationLevel: "all" };
  const session = await ort.InferenceSession.create(readFileSync(job.onnx), options);
  const feeds = Object.fromEntries(
    job.inputs.map(({ name, dtype }, n) => [name, new ort.Tensor(dtype, arrays[n], tensors[n].shape)]),
  );
  return async () => {
    const results = await session.run(feeds);
    return session.outputNames.map((name) => results[name].data);
  };
}

async function median(call, milliseconds, leastCalls) {
  const times = [], end = performance.now() + milliseconds;
  while (performance.now() < end || times.length < leastCalls) {
    const start = performance.now();
    await call();
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[times.length >> 1];
}

async function profile(call) {
  const session = new Session();
  session.connect();
  await session.post("Profiler.enable");
  await session.post("Profiler.start");
  const milliseconds = await median(call, ROUND_MS, LEAST_CALLS);
  const { nodes, samples } = (await session.post("Profiler.stop")).profile;

  // V8 names a function by its number, which is also the `name` of its export.
  const { instance } = await WebAssembly.instantiate(readFileSync(`${job.folder}/model.wasm`));
  const exported = engine === "tinyiree" ? Object.entries(instance.exports) : [];
  const kernels = new Map(exported.map(([name, each]) => [`wasm-function[${each.name}]`, name]));
  const hits = new Map();
  for (const { callFrame: { functionName }, hitCount } of nodes) {
    const name = kernels.get(functionName) ?? functionName;
    hits.set(name, (hits.get(name) ?? 0) + hitCount);
  }
  console.error(engine);
  for (const [name, count] of [...hits].sort((a, b) => b[1] - a[1]).slice(0, 12)) {
    console.error(`${((milliseconds * count) / samples.length).toFixed(2).padStart(10)} ms  ${name}`);
  }
  return milliseconds;
}

const call = await (engine === "tinyiree" ? tinyiree() : onnxruntime());
(await call()).forEach((array, n) => writeFileSync(`${job.folder}/${engine}.${n}`, array));
if (job.task === "check") {
  console.log(0);
} else {
  await median(call, WARM_UP_MS, 1);
  console.log(await (job.task === "profile" ? profile(call) : median(call, ROUND_MS, LEAST_CALLS)));
}
