// Runs the exported program on WebGPU. It is called as wasm.js is, but every method is awaited:
//
//     const model = await load();
//     const [y, z] = await model.call("main", new Float32Array(784));
//
// The compiler has decided everything, and written it into webgpu.json: for each function, which
// buffers to make, where in them each array lies (a span), and which kernels to dispatch.

import { ARRAYS, checkArguments, checkGlobal, checksum, functions, globals } from "./wasm.js";

export { ARRAYS, checkArguments, functions, globals };

const INSTEAD = "Wasm can run this program instead.";

/** The browser's GPU, or an error that says why there is none. */
export async function findAdapter() {
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
  if (adapter) return adapter;
  const reason =
    !globalThis.isSecureContext ? "it needs a page from https:// or from localhost"
    : !navigator.gpu ? "this browser does not have it, or has it switched off"
    : "the browser found no GPU that it can use";
  throw new Error(`WebGPU is missing: ${reason}. ${INSTEAD}`);
}

/** Each model has its own device, and its own state. */
export async function load() {
  const adapter = await findAdapter();
  const plan = await (await fetchFile("webgpu.json")).json();
  const sizes = plan.functions.flatMap(({ launches }) => launches.buffers);
  const gpu = await Gpu.open(adapter, Math.max(...sizes));
  const [weights, kernels] = await Promise.all([
    fetchFile("webgpu.bin").then((file) => file.arrayBuffer()),
    fetchFile("webgpu.wgsl").then((file) => file.text()),
  ]);
  if (plan.checksum !== checksum || plan.weights_bytes !== weights.byteLength) {
    const advice = "Copy the whole folder again, and reload without the browser's cache.";
    throw new Error(`The files are from different exports. ${advice}`);
  }
  const stored = (offset, nbytes) => new Uint8Array(weights, offset, nbytes);

  const model = await gpu.checked(async () => {
    const pipelineOf = gpu.compiler(kernels.split(/^\/\/ -----$/m));
    const state = new Map(), loaded = new Map();
    for (const { name, nbytes, initial } of plan.globals) {
      const bytes = initial === null ? new Uint8Array(nbytes) : stored(initial, nbytes).slice();
      state.set(name, { buffer: gpu.storage(nbytes), offset: 0, nbytes, initial: bytes });
    }
    for (const { name, launches, constants, reads, writes } of plan.functions) {
      const prepared = await prepare(gpu, launches, pipelineOf);
      prepared.constants.forEach((span, n) => gpu.write(span, stored(constants[n], span.nbytes)));
      loaded.set(name, { ...prepared, reads, writes });
    }
    return new Model(gpu, loaded, state);
  });
  await model.reset();
  return model;
}

/** Asks the host each time: old weights from the cache would fit new kernels, and be wrong. */
async function fetchFile(name) {
  const url = new URL(name, import.meta.url);
  const response = await fetch(url, { cache: "no-cache" }).catch(() => null);
  if (response?.ok) return response;
  throw new Error(`cannot fetch ${name}: ${response ? `status ${response.status}` : "no answer"}`);
}

/** Makes a function's buffers, pipelines and bind groups, which all its calls will use. */
async function prepare(gpu, launches, pipelineOf) {
  const buffers = launches.buffers.map((nbytes) => gpu.storage(nbytes));
  const uniforms = gpu.uniforms(Uint32Array.from(launches.uniforms));
  const located = (span) => ({ ...span, buffer: buffers[span.buffer] });
  const prepareAll = (steps) => Promise.all(steps.map(prepareStep));

  async function prepareStep(step) {
    if (step.body) {
      const [condition, body] = await Promise.all([step.condition, step.body].map(prepareAll));
      return { condition, flag: located(step.flag), body };
    }
    if (step.branches) {
      const branches = await Promise.all(step.branches.map(prepareAll));
      return { index: located(step.index), branches };
    }
    const [offset, size] = step.uniform;
    const whole = [0, ...step.inputs].map((number) => ({ buffer: buffers[number] })); // 0: the arena
    const group = gpu.bindGroup([{ buffer: uniforms, offset, size }, ...whole]);
    return { pipeline: await pipelineOf(step.kernel, step.own_buffers), group, grid: step.grid };
  }

  return {
    constants: launches.constants.map(located),
    arguments: launches.arguments.map(located),
    results: launches.results.map(located),
    steps: await prepareAll(launches.steps),
  };
}

/** Dispatches pile up into one submission, until a loop or a branch needs a value from the GPU. */
async function run(gpu, steps) {
  for (const step of steps) {
    if (step.body) {
      for (;;) {
        await run(gpu, step.condition);
        const [flag] = await gpu.read([step.flag]);
        if (!new Uint8Array(flag)[0]) break;
        await run(gpu, step.body);
      }
    } else if (step.branches) {
      const [index] = await gpu.read([step.index]);
      await run(gpu, step.branches[new Uint32Array(index)[0]] ?? step.branches.at(-1));
    } else {
      gpu.dispatch(step);
    }
  }
}

class Model {
  #gpu; #functions; #state;

  constructor(gpu, loaded, state) {
    this.#gpu = gpu;
    this.#functions = loaded;
    this.#state = state; // the span of each mutable global, and its initial bytes
    this.adapter = gpu.name;
  }

  async call(name, ...arrays) {
    checkArguments(name, arrays);
    const gpu = this.#gpu, { results: types } = functions.get(name);
    const { arguments: parameters, steps, results, reads, writes } = this.#functions.get(name);
    const inputs = arrays.map(copyOfBytes); // the caller may reuse its arrays while this waits
    return gpu.checked(async () => {
      // Globals are passed in after the arguments, and come back after the results.
      inputs.forEach((bytes, n) => gpu.write(parameters[n], bytes));
      reads.forEach((global, n) => gpu.copy(this.#state.get(global), parameters[inputs.length + n]));
      await run(gpu, steps);
      writes.forEach((global, n) => gpu.copy(results[types.length + n], this.#state.get(global)));
      const contents = await gpu.read(results.slice(0, types.length));
      return types.map(({ type }, n) => new ARRAYS[type](contents[n]));
    });
  }

  async getGlobal(name) {
    const { type } = checkGlobal(name);
    const [contents] = await this.#gpu.checked(() => this.#gpu.read([this.#state.get(name)]));
    return new ARRAYS[type](contents);
  }

  async setGlobal(name, array) {
    checkGlobal(name, array);
    const bytes = copyOfBytes(array);
    await this.#gpu.checked(() => this.#gpu.write(this.#state.get(name), bytes));
  }

  /** Gives all globals their first values. */
  async reset() {
    const gpu = this.#gpu;
    await gpu.checked(() => this.#state.forEach((span) => gpu.write(span, span.initial)));
  }
}

const copyOfBytes = (array) =>
  new Uint8Array(array.buffer, array.byteOffset, array.byteLength).slice();
const inWords = (nbytes) => Math.ceil(nbytes / 4) * 4; // WebGPU moves only whole words

/** All that touches the WebGPU API. */
class Gpu {
  static async open(adapter, largestBuffer) {
    const requiredLimits = {};
    for (const limit of ["maxBufferSize", "maxStorageBufferBindingSize"]) {
      if (largestBuffer > adapter.limits[limit]) {
        const need = `This program needs a buffer of ${largestBuffer} bytes`;
        throw new Error(`${need}, but this GPU's ${limit} is ${adapter.limits[limit]}. ${INSTEAD}`);
      }
      requiredLimits[limit] = adapter.limits[limit];
    }
    return new Gpu(await adapter.requestDevice({ requiredLimits }), adapter.info);
  }

  #device; #layout; #encoder; #pass; #loss;
  #turn = Promise.resolve();

  constructor(device, { vendor, architecture, isFallbackAdapter }) {
    this.name = [vendor, architecture, isFallbackAdapter && "in software"].filter(Boolean).join(" ");
    this.#device = device;
    device.lost.then(({ message }) => (this.#loss = message));
    // One layout serves every kernel: its offsets, the arena, and the buffers that it only reads.
    const types = ["uniform", "storage", ...Array(7).fill("read-only-storage")];
    const visibility = GPUShaderStage.COMPUTE;
    const entries = types.map((type, binding) => ({ binding, visibility, buffer: { type } }));
    this.#layout = device.createBindGroupLayout({ entries });
  }

  /** Does `work` when earlier work has ended. WebGPU skips a bad command quietly, so ask it. */
  checked(work) {
    const attempt = async () => {
      const kinds = ["validation", "internal", "out-of-memory"];
      kinds.forEach((kind) => this.#device.pushErrorScope(kind));
      const [outcome] = await Promise.allSettled([(async () => work())()]);
      const scopes = await Promise.allSettled(kinds.map(() => this.#device.popErrorScope()));
      this.#encoder = this.#pass = undefined; // what a failure left unsubmitted
      if (this.#loss !== undefined) {
        const advice = "Its state is gone. Reload the page, or call load() again.";
        throw new Error(`The GPU device was lost (${this.#loss}). ${advice}`);
      }
      const fault = scopes.find((scope) => scope.value)?.value ?? outcome.reason;
      if (fault) throw new Error(`WebGPU failed: ${fault.message}\n${INSTEAD}`);
      return outcome.value;
    };
    return (this.#turn = this.#turn.then(attempt, attempt));
  }

  /** A function that gives a kernel's pipeline, and compiles each only once. */
  compiler(sources) {
    const device = this.#device, pipelines = {};
    const layout = device.createPipelineLayout({ bindGroupLayouts: [this.#layout] });
    const modules = sources.map((code) => device.createShaderModule({ code }));
    return (kernel, own_buffers) => {
      const compute = { module: modules[kernel], constants: { own_buffers } };
      const key = `${kernel} ${own_buffers}`;
      return (pipelines[key] ??= device.createComputePipelineAsync({ layout, compute }));
    };
  }

  #buffer(nbytes, usage) {
    const size = Math.max(4, inWords(nbytes));
    return this.#device.createBuffer({ size, usage: usage | GPUBufferUsage.COPY_DST });
  }

  storage(nbytes) {
    return this.#buffer(nbytes, GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC);
  }

  uniforms(words) {
    const buffer = this.#buffer(words.byteLength, GPUBufferUsage.UNIFORM);
    this.#device.queue.writeBuffer(buffer, 0, words);
    return buffer;
  }

  bindGroup(resources) {
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    return this.#device.createBindGroup({ layout: this.#layout, entries });
  }

  write({ buffer, offset }, bytes) {
    const padded = new Uint8Array(inWords(bytes.length));
    padded.set(bytes);
    this.#device.queue.writeBuffer(buffer, offset, padded);
  }

  dispatch({ pipeline, group, grid }) {
    this.#pass ??= this.#commands().beginComputePass();
    this.#pass.setPipeline(pipeline);
    this.#pass.setBindGroup(0, group);
    this.#pass.dispatchWorkgroups(...grid);
  }

  copy(from, to) {
    const nbytes = inWords(from.nbytes);
    this.#commands().copyBufferToBuffer(from.buffer, from.offset, to.buffer, to.offset, nbytes);
  }

  /** The commands that are not yet submitted, outside any compute pass. */
  #commands() {
    this.#pass?.end();
    this.#pass = undefined;
    return (this.#encoder ??= this.#device.createCommandEncoder());
  }

  /**
   * Submits the commands so far, and gives the contents of each span as an ArrayBuffer.
   *
   * Each span gets a whole buffer of its own, both on the GPU and here. So with several results
   * there is no sub-range to map, nothing to misalign, and no view of memory that is then unmapped.
   */
  async read(spans) {
    const buffers = spans.map(({ nbytes }) => this.#buffer(nbytes, GPUBufferUsage.MAP_READ));
    try {
      spans.forEach((span, n) => this.copy(span, { buffer: buffers[n], offset: 0 }));
      this.#device.queue.submit([this.#commands().finish()]);
      this.#encoder = undefined;
      const mapped = buffers.map((buffer) => buffer.mapAsync(GPUMapMode.READ));
      await Promise.all([...mapped, this.#device.queue.onSubmittedWorkDone()]);
      return buffers.map((buffer, n) => buffer.getMappedRange().slice(0, spans[n].nbytes));
    } finally {
      for (const buffer of buffers) buffer.destroy();
    }
  }
}
