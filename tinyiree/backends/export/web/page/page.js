// The form of index.html. What comes from the program or the address is only ever set as text.

import { formatTensor, formatType, parseTensor, sizeOf } from "./notation.js";
import { readNpy, writeNpy } from "./npy.js";
import { functions, globals } from "./wasm.js";
import { findAdapter } from "./webgpu.js";

const DEVICES = new Map([["webgpu", "WebGPU"], ["wasm", "Wasm"]]);
const MOST_CHARACTERS = 1000; // of one result

const $ = (selector, parent = document) => parent.querySelector(selector);
const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);
const form = $("#form");
const chosen = (group) => $(`[name=${group}]:checked`).value;

function choose(group, value) {
  for (const radio of document.getElementsByName(group)) radio.checked = radio.value === value;
}

// The form

/** The text box of one argument. As on the command line, `@x.npy` in it stands for a file. */
class Field {
  constructor(type, position) {
    this.type = type;
    this.title = `Input ${position}`;
    this.element = fromTemplate("#input");
    this.box = $("[type=text]", this.element);
    this.box.defaultValue = `${formatType(type)}=${type.fixed?.join(" ") ?? 1}`;
    $("span", this.element).textContent = `${this.title}: ${formatType(type)}`;

    const button = $("button", this.element), picker = $("[type=file]", this.element);
    button.setAttribute("aria-label", `File for input ${position}`);
    button.onclick = () => picker.click();
    picker.onchange = () => {
      this.file = picker.files[0];
      this.box.value = `@${this.file.name}`;
      picker.value = ""; // so that the same file can be chosen again, once it has changed
      writeAddress();
    };
  }

  async read() {
    const text = this.box.value;
    try {
      if (!text.startsWith("@")) return parseTensor(text, this.type).data;
      if (text !== `@${this.file?.name}`) {
        throw new Error(`an address cannot hold a file, so choose ${text.slice(1)} again`);
      }
      return readNpy(new Uint8Array(await this.file.arrayBuffer()), this.type).data;
    } catch (error) {
      this.box.setAttribute("aria-invalid", "true");
      this.box.focus();
      throw new Error(`${this.title}: ${error.message}`);
    }
  }
}

const fields = new Map(); // of each function, so that they keep their values while another is shown
const shownFields = () => fields.get(chosen("function"));

function addFunction({ name, arguments: parameters, results }) {
  const label = fromTemplate("#function"), list = (types) => types.map(formatType).join(", ");
  $("input", label).value = name;
  $("code", label).textContent = `@${name}(${list(parameters)}) → (${list(results)})`;
  $("#functions").append(label);
  fields.set(name, parameters.map((type, position) => new Field(type, position)));
}

function showFields() {
  const elements = shownFields().map((field) => field.element);
  $("#inputs").replaceChildren(...(elements.length ? elements : ["This function takes none."]));
  $("#hint").hidden = !elements.length;
}

// The address: #function=main&device=wasm&input=f32%3D1. What follows # is not sent to a server.

function writeAddress() {
  const address = new URLSearchParams({ function: chosen("function"), device: chosen("device") });
  for (const field of shownFields()) address.append("input", field.box.value);
  history.replaceState(null, "", `#${address}`);
}

function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1)), inputs = address.getAll("input");
  const name = address.get("function") ?? chosen("function");
  const device = address.get("device") ?? chosen("device");
  if (!functions.has(name)) throw new Error(`The address names @${name}, which is not here.`);
  if (!DEVICES.has(device)) throw new Error(`The address names ${device}, not webgpu or wasm.`);
  choose("function", name);
  choose("device", device);
  showFields();
  for (const [position, { box }] of shownFields().entries()) {
    // A text box would drop line breaks, and join the numbers around them.
    box.value = inputs[position]?.replace(/[\r\n]/g, " ") ?? box.defaultValue;
  }
  const count = shownFields().length;
  if (inputs.length && inputs.length !== count) {
    throw new Error(`@${name} takes ${count} inputs, but the address gives ${inputs.length}.`);
  }
}

// Running

let worker; // holds the loaded models, and so their state
const asked = new Set(); // the devices that it has been asked to use

function ask(question) {
  worker ??= new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  const doing = asked.has(question.device) ? "Running" : "Loading the program, to run";
  $("#status").textContent = `${doing} on ${DEVICES.get(question.device)}…`;
  asked.add(question.device);
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => ("error" in data ? reject(Error(data.error)) : resolve(data));
    worker.onerror = () => reject(new Error("worker.js did not start. Reload the page."));
    worker.postMessage(question);
  });
}

async function run() {
  const name = chosen("function"), device = chosen("device"), inputs = [];
  for (const field of shownFields()) inputs.push(await field.read());
  const { value, milliseconds, loadMilliseconds, adapter } = await ask({ device, name, inputs });
  const { results } = functions.get(name);
  results.forEach((type, n) => showTensor(`Result ${n}`, { ...type, data: value[n] }));

  const time = (taken) => (taken < 0.1 ? "under 0.1" : taken.toFixed(taken < 100 ? 1 : 0));
  const where = DEVICES.get(device) + (adapter ? ` (${adapter})` : "");
  const loading = loadMilliseconds ? `, after ${time(loadMilliseconds)} ms to load` : "";
  const count = results.length === 1 ? "1 result" : `${results.length} results`;
  $("#status").textContent =
    `@${name} gave ${count} on ${where} in ${time(milliseconds)} ms${loading}.`;
}

async function showState() {
  const device = chosen("device"), { value } = await ask({ device });
  [...globals].forEach(([name, type], n) => showTensor(`@${name}`, { ...type, data: value[n] }));
  $("#status").textContent = `The state on ${DEVICES.get(device)}.`;
}

function restart() {
  worker?.terminate();
  worker = undefined;
  asked.clear();
  setBusy(false);
  clear();
  $("#status").textContent = "Reset. The next call loads the program afresh.";
}

function showTensor(title, tensor) {
  const element = fromTemplate("#result"), link = $("a", element);
  const { text, isAbridged } = formatTensor(tensor, MOST_CHARACTERS);
  $("h2", element).textContent = title;
  $("pre", element).textContent = text;
  if (isAbridged) $("span", element).textContent = `the first of ${sizeOf(tensor.shape)} elements`;
  link.href = URL.createObjectURL(writeNpy(tensor));
  link.download = `${title.replace("Result ", "result").replace(/\W/g, "")}.npy`;
  link.setAttribute("aria-label", `Download ${title}`);
  $("#results").append(element);
}

/** No old result stays beside a new message. */
function clear() {
  for (const link of $("#results").querySelectorAll("a")) URL.revokeObjectURL(link.href);
  for (const id of ["#error", "#status", "#results"]) $(id).replaceChildren();
  for (const field of shownFields()) field.box.removeAttribute("aria-invalid");
}

// A button that is `disabled` would lose the keyboard's focus.
const isBusy = () => $("#run").getAttribute("aria-disabled") === "true";
function setBusy(busy) {
  for (const id of ["#run", "#show-state"]) $(id).setAttribute("aria-disabled", busy);
}

/** Does one thing at a time, and shows what goes wrong. */
async function attempt(action) {
  if (isBusy()) return;
  clear();
  setBusy(true);
  try {
    await action();
  } catch (error) {
    clear();
    $("#error").textContent = error.message;
  }
  setBusy(false);
}

// Starting

$("#not-started").remove();
const withoutWebGpu = await findAdapter().then(() => "", (error) => error.message);
$("#no-webgpu").textContent = withoutWebGpu;
$("#no-webgpu").hidden = !withoutWebGpu;
$("#has-state").hidden = $("#show-state").hidden = !globals.size;
functions.forEach(addFunction);
choose("function", functions.has("main") ? "main" : [...functions.keys()][0]);
choose("device", withoutWebGpu ? "wasm" : "webgpu");
showFields();
await attempt(readAddress);

window.onhashchange = () => {
  if (isBusy()) restart();
  attempt(readAddress);
};
form.oninput = ({ target }) => {
  if (target.name === "function") showFields();
  writeAddress();
};
form.onsubmit = (event) => {
  event.preventDefault();
  writeAddress();
  attempt(run);
};
$("#show-state").onclick = () => attempt(showState);
$("#restart").onclick = restart;
form.hidden = false;
