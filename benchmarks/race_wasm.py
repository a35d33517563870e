"""Races the `wasm32` export against onnxruntime-web on ONNX files, under Node, on one thread.

Each engine runs alone in a new process in each round, and its lowest median counts. tinyiree's
results must be within 2e-4 of the scale of onnxruntime-web's. An open dimension is 1 if it is the
first, and else 128. Needs the extras `onnx` and `export`, and `npm install onnxruntime-web`.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from measuring import ROUNDS, compare

import tinyiree

WORKER = Path(__file__).with_name("wasm_worker.mjs")
ENGINES = "tinyiree", "onnxruntime-web"


def draw_inputs(path: Path) -> dict[str, np.ndarray]:
    graph, random, inputs = onnx.load(path).graph, np.random.default_rng(0), {}
    weights = {each.name for each in graph.initializer}
    for each in (each for each in graph.input if each.name not in weights):
        type = each.type.tensor_type
        shape = [d.dim_value or (128 if n else 1) for n, d in enumerate(type.shape.dim)]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(type.elem_type)
        if dtype.kind == "f":
            values = random.standard_normal(shape)
        elif "mask" in each.name or "type" in each.name:  # all tokens count, and are of one kind
            values = np.full(shape, "mask" in each.name)
        else:
            values = random.integers(0, 2000, shape)
        inputs[each.name] = values.astype(dtype)
    return inputs


def race(path: Path, folder: Path, options: argparse.Namespace) -> dict[str, float]:
    """Each engine's milliseconds for a call."""
    inputs = draw_inputs(path)
    tinyiree.export(path, folder, *inputs.values(), target="wasm32")
    for n, array in enumerate(inputs.values()):
        array.tofile(folder / f"in{n}")
    job = {
        "folder": str(folder),
        "onnx": str(path),
        "npm": str(options.npm.absolute()),
        "inputs": [{"name": name, "dtype": x.dtype.name} for name, x in inputs.items()],
        "task": options.task,
    }

    def milliseconds(engine: str) -> float:
        return float(subprocess.check_output(["node", WORKER, engine, json.dumps(job)]))

    count = ROUNDS if options.task == "time" else 1
    rounds = [{engine: milliseconds(engine) for engine in ENGINES} for _ in range(count)]
    compare(*([np.fromfile(x, np.float32) for x in sorted(folder.glob(f"{e}.*"))] for e in ENGINES))
    return {engine: min(each[engine] for each in rounds) for engine in ENGINES}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="ONNX files whose results are f32")
    parser.add_argument("--npm", type=Path, default=Path(), help="the folder with node_modules")
    parser.add_argument(
        "--task",
        choices=["time", "check", "profile"],
        default="time",
        help="`check` only compares results, and `profile` lists each engine's slowest functions",
    )
    options, ratios = parser.parse_args(), []
    for path in options.files:
        with tempfile.TemporaryDirectory() as folder:
            times = race(path, Path(folder), options)
        line = f"{path.name}: results agree"
        if options.task == "time":
            ratios.append(times["tinyiree"] / times["onnxruntime-web"])
            line += "".join(f", {engine} {ms:.4g} ms" for engine, ms in times.items())
            line += f", ratio {ratios[-1]:.2f}"
        print(line, flush=True)
    if ratios:
        print(f"geometric mean of the ratios: {statistics.geometric_mean(ratios):.3f}")
    return bool(ratios) and statistics.geometric_mean(ratios) > 1


if __name__ == "__main__":
    raise SystemExit(main())
