"""Times the everyday JAX programs of `programs/` under `tinyiree.jit` and under `jax.jit`.

The columns are tinyiree's milliseconds, XLA's, and their ratio. The two take turns, and the lowest
of the rounds' medians counts. The exit status is 1 if any result differs.
"""

import argparse
import statistics
import sys
from functools import partial

import jax
import numpy as np
from measuring import ROUNDS, Wrong, compare, median_seconds
from programs import PROGRAMS

import tinyiree

SHORTEST = 0.05  # milliseconds under XLA; below this, the ratio is that of two calls' overheads
ROUND_SECONDS = 0.05
TOLERANCE = 1e-3  # thousands of steps in f32 drift further apart than a network's layers


def finished(function, arguments):
    return jax.block_until_ready(function(*arguments))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--check", action="store_true", help="time nothing")
    options = parser.parse_args()
    if unknown := set(options.names) - set(PROGRAMS):
        parser.error(f"there is no {', '.join(unknown)}; choose from {', '.join(PROGRAMS)}")

    ratios, failures = {}, 0
    for name in options.names or PROGRAMS:
        function, make_arguments = PROGRAMS[name]
        arguments = jax.device_put(make_arguments())
        calls = [partial(finished, jit(function), arguments) for jit in (tinyiree.jit, jax.jit)]
        try:
            compare(*([*map(np.asarray, jax.tree.leaves(call()))] for call in calls), TOLERANCE)
        except (Wrong, tinyiree.Error) as error:
            failures += 1
            print(f"{name:28} FAILS: {error}", flush=True)
            continue
        if not options.check:
            rounds = [median_seconds(call, ROUND_SECONDS) for call in calls * ROUNDS]
            ours, theirs = 1e3 * min(rounds[0::2]), 1e3 * min(rounds[1::2])
            print(f"{name:28} {ours:9.3f} {theirs:9.3f} {ours / theirs:6.2f}", flush=True)
            if theirs >= SHORTEST:
                ratios[name] = ours / theirs
    if ratios:
        mean, worst = statistics.geometric_mean(ratios.values()), max(ratios, key=ratios.get)
        print(f"Geometric mean of {len(ratios)}: {mean:.2f}. Worst: {worst}, {ratios[worst]:.2f}")
    print(f"{failures} failures")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
