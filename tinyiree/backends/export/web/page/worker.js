// Runs the model off the page's thread, so that a long call cannot freeze the page, and can be
// stopped. Both runtimes have the same interface.

import * as wasm from "./wasm.js";
import * as webgpu from "./webgpu.js";

const RUNTIMES = { wasm, webgpu }, models = {};

async function timed(work) {
  const start = performance.now(), value = await work();
  return { value, milliseconds: performance.now() - start };
}

/** Calls the function `name`, or without one reads the state. */
async function answer({ device, name, inputs }) {
  const loading = models[device] ? null : await timed(RUNTIMES[device].load);
  const model = (models[device] ??= loading.value);
  const readState = () => Promise.all([...wasm.globals.keys()].map((each) => model.getGlobal(each)));
  const call = await timed(name === undefined ? readState : () => model.call(name, ...inputs));
  return { ...call, loadMilliseconds: loading?.milliseconds, adapter: model.adapter };
}

onmessage = async ({ data }) =>
  postMessage(await answer(data).catch((error) => ({ error: error.message })));
