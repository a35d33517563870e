"""Races tinyiree against ONNX Runtime, OpenVINO and LiteRT on your .onnx and .tflite files.

pip install -e ".[onnx,tflite]" onnxruntime openvino ai-edge-litert
python benchmarks/race_files.py *.onnx *.tflite

Each engine runs alone, in a new process, on all cores and in f32. The lowest median of the rounds
counts. An open dimension is 1 if it is the first, and else 128. The ratio is our time over that of
the faster peer. The error is our largest difference from the first peer, over its largest value.
"""

import argparse
import os
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from measuring import ROUNDS, median_seconds

Arrays = list[np.ndarray]
Inputs = list[tuple[list[int], np.dtype]]
Call = Callable[[], Arrays]

CORES = os.cpu_count() if not hasattr(os, "sched_getaffinity") else len(os.sched_getaffinity(0))


def tinyiree(path: Path, arrays: Arrays) -> Call:
    import tinyiree

    program = tinyiree.compile(path)
    return lambda: list(results) if isinstance(results := program(*arrays), tuple) else [results]


def onnxruntime(path: Path, arrays: Arrays) -> Call:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed = {each.name: array for each, array in zip(session.get_inputs(), arrays)}
    return lambda: session.run(None, feed)


def openvino(path: Path, arrays: Arrays) -> Call:
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({number: list(array.shape) for number, array in enumerate(arrays)})
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": CORES}
    compiled = core.compile_model(model, "CPU", settings | {"ENABLE_HYPER_THREADING": True})
    request = compiled.create_infer_request()
    return lambda: list(request.infer(arrays, share_inputs=True, share_outputs=True).values())


def litert(path: Path, arrays: Arrays) -> Call:
    from ai_edge_litert.interpreter import Interpreter

    model = Interpreter(str(path), num_threads=CORES)
    model.allocate_tensors()
    given, returned = model.get_input_details(), model.get_output_details()

    def call() -> Arrays:
        for details, array in zip(given, arrays):
            model.set_tensor(details["index"], array)
        model.invoke()
        return [model.get_tensor(details["index"]) for details in returned]

    return call


PEERS = {".onnx": [onnxruntime, openvino], ".tflite": [litert, openvino]}


def inputs_of(path: Path) -> Inputs:
    if path.suffix == ".tflite":
        from ai_edge_litert.interpreter import Interpreter

        return [(list(x["shape"]), x["dtype"]) for x in Interpreter(str(path)).get_input_details()]
    import onnx

    graph = onnx.load(path, load_external_data=False).graph
    weights = {each.name for each in graph.initializer}
    return [
        (
            [size.dim_value or (128 if axis else 1) for axis, size in enumerate(type.shape.dim)],
            onnx.helper.tensor_dtype_to_np_dtype(type.elem_type),
        )
        for type in (each.type.tensor_type for each in graph.input if each.name not in weights)
    ]


def draw(shape: list[int], dtype: np.dtype) -> np.ndarray:
    """A wide integer is a token, a mask or a segment, and 1 is valid as any of those."""
    random, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.kind not in "iu":
        return random.standard_normal(shape).astype(dtype)
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.itemsize <= 2 else (1, 1)
    return random.integers(low, high, shape, dtype, endpoint=True)


def measure(
    engine: Callable[[Path, Arrays], Call], path: Path, arrays: Arrays
) -> tuple[float, Arrays]:
    call = engine(path, arrays)
    return median_seconds(call), [np.array(each, np.float64) for each in call()]


def race(path: Path) -> float:
    arrays, engines = [draw(*each) for each in inputs_of(path)], [tinyiree, *PEERS[path.suffix]]
    seconds, results = dict[str, float](), dict[str, Arrays]()
    for engine in engines * ROUNDS:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            job, name = process.submit(measure, engine, path, arrays), engine.__name__
            if job.exception() and engine is engines[-1]:
                continue  # OpenVINO lacks some of TFLite's ops
            time, results[name] = job.result()
            seconds[name] = min(time, seconds.get(name, time))
    pairs = zip(results["tinyiree"], results[engines[1].__name__], strict=True)
    error = max(np.abs(ours - theirs).max() / (np.abs(theirs).max() or 1) for ours, theirs in pairs)
    ours, *theirs = seconds.values()
    times = "  ".join(f"{name} {time * 1e3:.3g} ms" for name, time in seconds.items())
    print(f"{path.name}: {times}  ratio {ours / min(theirs):.2f}  error {error:.0e}", flush=True)
    return ours / min(theirs)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="+", type=Path)
    files = parser.parse_args().files
    if others := [path for path in files if path.suffix not in PEERS or not path.is_file()]:
        parser.error(f"{others[0]} is no .onnx or .tflite file")
    print(f"geometric mean {statistics.geometric_mean(map(race, files)):.2f}")


if __name__ == "__main__":
    main()
