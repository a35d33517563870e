"""Compares the kernels with the interpreter on many random programs, and reports every fault.

Program n is drawn from the seed n alone, so `--seed n --count 1` repeats it.
"""

import argparse
import traceback
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from random import Random

import tinyiree
from tests.differential.cases import assert_equal, check_kernels, draw_case, run_xla


def run(seeds, xla=False, narrow=False, device=None, cliffs=False):
    """How many programs were compared, and the seeds of those that failed."""
    # Native code runs in a second process, so that a crash does not end the run.
    worker, compared, failed = ProcessPoolExecutor(1, get_context("spawn")), 0, []
    for seed in seeds:
        case = draw_case(Random(seed), xla, narrow, device, cliffs)
        try:
            if not xla:
                worker.submit(check_kernels, case).result()
            elif (expected := worker.submit(run_xla, case).result()) is None:
                continue
            else:
                assert_equal(tinyiree.interpret(case.text, *case.arguments), expected)
        except Exception as error:
            if isinstance(error, BrokenProcessPool):
                worker = ProcessPoolExecutor(1, get_context("spawn"))
                if xla:
                    continue
            failed.append(seed)
            print(f"=== seed {seed}\n{traceback.format_exc(limit=-3)}{case}", flush=True)
        compared += 1
    worker.shutdown()
    return compared, failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument("--count", type=int, default=3000)
    parser.add_argument("--xla", action="store_true", help="compare the interpreter with XLA")
    parser.add_argument("--narrow", action="store_true", help="mostly quantized types, and i4")
    parser.add_argument("--device", help="such as webgpu; by default, those of the CPU")
    parser.add_argument("--cliffs", action="store_true", help="long sorts, nested loops and such")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.count)
    compared, failed = run(seeds, options.xla, options.narrow, options.device, options.cliffs)
    print(f"{compared} of {options.count} programs compared, {len(failed)} failed:", failed)
    return bool(failed)


if __name__ == "__main__":
    raise SystemExit(main())
