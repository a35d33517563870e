"""Compares exported programs with the interpreter, on many random programs.

Linking costs more than a small program does, so a batch of them are the functions of one export.
Program n is drawn from the seed n alone, so `--seed n --count 1` repeats it.
"""

import argparse
import tempfile
import traceback
from dataclasses import replace
from pathlib import Path
from random import Random

import tinyiree
from tests.differential.cases import assert_equal, draw_case
from tinyiree.backends.export.calling import call
from tinyiree.exporting import platform_for
from tinyiree.ir import Module

BATCH = 25


def run(target, seeds, narrow=False, cliffs=False):
    """The seeds of the programs that failed."""
    cases = [(seed, draw_case(Random(seed), narrow=narrow, cliffs=cliffs)) for seed in seeds]
    batches = [cases[start : start + BATCH] for start in range(0, len(cases), BATCH)]
    return [seed for batch in batches for seed in failures(target, batch)]


def failures(target, batch):
    functions = [replace(tinyiree.parse(case.text)["main"], name=f"seed{n}") for n, case in batch]
    with tempfile.TemporaryDirectory() as folder:
        try:
            tinyiree.export(Module(tuple(functions)), folder, target=target)
        except Exception:
            if len(batch) > 1:  # find whose fault it is
                return [seed for each in batch for seed in failures(target, [each])]
            report(*batch[0])
            return [batch[0][0]]
        command = platform_for(target).command(Path(folder))
        return [seed for seed, case in batch if not agrees(command, seed, case)]


def agrees(command, seed, case):
    expected = tinyiree.interpret(case.text, *case.arguments)
    expected = expected if isinstance(expected, tuple) else (expected,)
    try:
        assert_equal(tuple(call(command, f"seed{seed}", case.arguments, expected)), expected)
    except Exception:
        report(seed, case)
        return False
    return True


def report(seed, case):
    print(f"=== seed {seed}\n{traceback.format_exc(limit=-3)}{case.text}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=["host", "aarch64-linux", "wasm32"])
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--narrow", action="store_true", help="mostly quantized types, and i4")
    parser.add_argument("--cliffs", action="store_true", help="long sorts, nested loops and such")
    options = parser.parse_args()
    seeds, status = range(options.seed, options.seed + options.count), 0
    for target in options.targets:
        failed = run(target, seeds, options.narrow, options.cliffs)
        print(
            f"{target}: {len(seeds)} programs compared, {len(failed)} failed:", failed, flush=True
        )
        status |= bool(failed)
    return status


if __name__ == "__main__":
    raise SystemExit(main())
