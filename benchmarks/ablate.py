"""What each optional pass is worth: the time of a call without it, over the time with it.

    ablate.py                                 every workload, every optional pass
    ablate.py resnet18 --without pack-operands

Above 1, the pass helps. A pass that leaves a workload as it was is not measured on it. Every result
is checked against jax.jit, and the exit status is 1 if any is wrong.
"""

import argparse
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import jax
import numpy as np
from engines import Arrays, Call
from measuring import ROUNDS, Wrong, compare, median_seconds
from workloads import TIERS, WORKLOADS, lower

import tinyiree
from tinyiree.ir import Module
from tinyiree.ir.printer import print_module
from tinyiree.passes.pipeline import PHASES, Pipeline, run_steps

REQUIRED = {"inline", "decompose", *PHASES["flow"], *PHASES["stream"]} - {
    "fuse-loops",
    "overwrite-arguments",
}
OPTIONAL = [name for name in tinyiree.default_pipeline().names if name not in REQUIRED]
DIRECT = "direct-convolutions"  # not a pass: without it means with convert-conv-to-im2col
CHOICES = [*OPTIONAL, DIRECT]


def active_passes(module: Module) -> Iterator[str]:
    """The passes that change this module."""
    before = print_module(module, elide=16)
    for step in run_steps(tinyiree.default_pipeline(), module):
        after = print_module(step.after, elide=16)
        if after != before:
            yield step.name
        before = after


def checked_call(module: Module, pipeline: Pipeline, args: Arrays, expected: Arrays) -> Call:
    call = partial(tinyiree.compile(module, pipeline), *args)
    results = call()
    compare(list(results) if isinstance(results, tuple) else [results], expected)
    return call


def measure(workload: str, passes: list[str]) -> Iterator[tuple[str, float | None, str]]:
    """Each pass that acts on the workload, with its ratio (None if wrong) and a note."""
    function, args = WORKLOADS[workload]()
    module, pipeline = tinyiree.parse(lower((function, args))), tinyiree.default_pipeline()
    expected = [np.asarray(each) for each in jax.jit(function)(*args)]
    whole = checked_call(module, pipeline, list(args), expected)
    variants = {name: pipeline.without(name) for name in active_passes(module) if name in OPTIONAL}
    if any(op.name == "stablehlo.convolution" for op in module.walk()):
        variants[DIRECT] = pipeline.insert_after("simplify", "convert-conv-to-im2col")
    for name in [name for name in variants if name in passes]:
        try:
            reduced = checked_call(module, variants[name], list(args), expected)
        except (Wrong, tinyiree.Error) as problem:
            yield name, None, f"FAILED: {str(problem).splitlines()[0]}"
            continue
        # The two take turns, so that a busy moment on the machine slows both.
        rounds = [(median_seconds(whole), median_seconds(reduced)) for _ in range(ROUNDS)]
        with_it, without = map(min, zip(*rounds))
        yield name, without / with_it, f"{with_it * 1e3:.3f} ms with, {without * 1e3:.3f} without"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="workloads or tiers")
    parser.add_argument("--without", action="append", choices=CHOICES, help="only this pass")
    options = parser.parse_intermixed_args()
    workloads = [each for name in options.names or WORKLOADS for each in TIERS.get(name, [name])]
    if unknown := [name for name in workloads if name not in WORKLOADS]:
        parser.error(f"unknown: {', '.join(unknown)}; choose from {', '.join(TIERS | WORKLOADS)}")

    ratios: dict[str, dict[str, float]] = defaultdict(dict)
    failed = False
    for workload in dict.fromkeys(workloads):
        for name, ratio, note in measure(workload, options.without or CHOICES):
            figure = "-" if ratio is None else f"{ratio:.2f}"
            print(f"{workload:<27}{name:<24}{figure:>7}  {note}", flush=True)
            if ratio is None:
                failed = True
            else:
                ratios[name][workload] = ratio

    print(f"\n{'without':<24}{'acts on':>8}{'geomean':>9}{'most':>9}")
    for name in [name for name in CHOICES if name in ratios]:
        workload, most = max(ratios[name].items(), key=lambda item: item[1])
        mean = statistics.geometric_mean(ratios[name].values())
        print(f"{name:<24}{len(ratios[name]):>8}{mean:>9.2f}{most:>9.2f}  {workload}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
