"""Ctrl-C stops a loop that would never end, and the program works afterwards."""

import re

import pytest

from tests.runtime.support import run_script

# Counts up to %n in steps of %step, so a step of 0 never gets there.
LOOP = """
func.func @main(%n: I, %step: I, %start: T) -> (I, T) {
  %zero = stablehlo.constant dense<0> : I
  %end:2 = stablehlo.while(%i = %zero, %x = %start) : I, T cond {
    %more = stablehlo.compare LT, %i, %n : (I, I) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %step : I
    body
    stablehlo.return %next, %y : I, T
  }
  return %end#0, %end#1 : I, T
}
"""
SORT = """
%y = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
}) {dimension = 0 : i64} : (T) -> T
"""
LOOPS = {
    "small tasks": ("%y = stablehlo.negate %x : T", "4xf32", 1),
    "shared tasks": ("%y = stablehlo.negate %x : T", "100000xf32", 2),
    "more workers than cores": ("%y = stablehlo.negate %x : T", "20000xf32", 7),
    "a task that a helper takes whole": (SORT, "20000xf32", 2),
    "tasks far slower than estimated": ("%y = stablehlo.power %x, %start : T", "4096xf64", 1),
}

# The delay is counted in the caller's CPU time, which a busy machine does not inflate.
SCRIPT = """
import signal, threading
from tests.passes.support import assert_close, random_arguments

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
text, workers = sys.argv[1], int(sys.argv[2])
program, x = tinyiree.compile(text, workers=workers), abs(random_arguments(text)[2])
wanted = tinyiree.interpret(text, 3, 1, x)
assert_close(program(3, 1, x), wanted)
for _ in range(2):
    started = time.thread_time()
    try:
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        program(3, 0, x)
    except KeyboardInterrupt:
        print(time.thread_time() - started - 0.1)
    assert_close(program(3, 1, x), wanted)
"""


@pytest.mark.parametrize("name", LOOPS)
def test_an_endless_loop_stops_within_a_second(name):
    body, type, workers = LOOPS[name]
    text = LOOP.replace("body", body).replace("I", "tensor<i32>")
    text = re.sub(r"\bT\b", f"tensor<{type}>", text)
    delays = [float(delay) for delay in run_script(SCRIPT, text, workers).split()]
    assert len(delays) == 2 and max(delays) < 1


LONG_SORT = """
import signal, threading

signal.signal(signal.SIGINT, signal.default_int_handler)
program = tinyiree.compile(sys.argv[1], workers=1)
x = np.random.default_rng(0).integers(0, 2**30, 8_000_000, np.int32)
started = time.thread_time()
assert (program(x) == np.sort(x)).all()
whole, started = time.thread_time() - started, time.thread_time()
try:
    threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
    program(x)
except KeyboardInterrupt:
    print((time.thread_time() - started) / whole)
"""


@pytest.mark.slow
def test_one_long_sort_stops_half_way():
    text = f"func.func @main(%x: T) -> T {{ {SORT} return %y : T }}".replace("f32", "i32")
    assert float(run_script(LONG_SORT, re.sub(r"\bT\b", "tensor<8000000xi32>", text))) < 0.5
