"""State that changes by a few rows is updated where it lies, and a failed call puts them back."""

import os
import threading

import numpy as np
import pytest

import tinyiree
from tinyiree.backends import python
from tinyiree.backends.cpu.scheduling.execution import Execution
from tinyiree.ir.memory_verifier import memory_faults
from tinyiree.passes.pipeline import run_steps
from tinyiree.runtime.buffers import address
from tinyiree.runtime.journal import Journal

TEXT = """
ml_program.global private mutable @cache(dense<1.0> : C) : C
ml_program.global private mutable @count : I

func.func @put(%rows: R, %at: I) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : I
  %one = stablehlo.constant dense<1> : I
  %0 = ml_program.global_load @cache : C
  %1 = stablehlo.dynamic_update_slice %0, %rows, %at, %zero : (C, R, I, I) -> C
  %next = stablehlo.add %at, %one : I
  %places = stablehlo.broadcast_in_dim %next, dims = [] : (I) -> tensor<2x1xi32>
  %2 = "stablehlo.scatter"(%1, %places, %rows) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %sum = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %sum : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],
      inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (C, tensor<2x1xi32>, R) -> C
  ml_program.global_store @cache = %2 : C
  %old = ml_program.global_load @count : I
  %new = stablehlo.add %old, %one : I
  ml_program.global_store @count = %new : I
  %start = stablehlo.constant dense<0.0> : tensor<f32>
  %total = stablehlo.reduce(%2 init: %start) applies stablehlo.add across dimensions = [0]
    : (C, tensor<f32>) -> tensor<16xf32>
  return %total : tensor<16xf32>
}
func.func @get() -> (C, I) {
  %0 = ml_program.global_load @cache : C
  %1 = ml_program.global_load @count : I
  return %0, %1 : C, I
}
func.func @swap(%rows: R, %at: I) -> C {
  %0 = ml_program.global_load @cache : C
  %1 = stablehlo.dynamic_update_slice %0, %rows, %at, %at : (C, R, I, I) -> C
  ml_program.global_store @cache = %1 : C
  %both = stablehlo.add %0, %1 : C
  return %both : C
}
func.func @double() {
  %0 = ml_program.global_load @cache : C
  %1 = stablehlo.add %0, %0 : C
  ml_program.global_store @cache = %1 : C
  return
}
"""
for letter, type in {"C": "256x16xf32", "R": "2x16xf32", "I": "i32"}.items():
    TEXT = TEXT.replace(letter, f"tensor<{type}>")
ROWS = np.arange(32, dtype=np.float32).reshape(2, 16)
CALLS = [("put", ROWS, at) for at in (3, 4, -7, 255, 254, 999)]
CALLS += [("swap", -ROWS, 4), ("double",), ("put", ROWS, 0)]


def where_it_lies(program):
    return address(program.state._now[0]["cache"])


def assert_state(program, wanted):
    for name, array in wanted.items():
        np.testing.assert_array_equal(program.state[name], array)


@pytest.mark.parametrize("options", [{}, {"device": "python"}, {"sanitize": True}], ids=str)
def test_calls_match_the_oracle(options):
    program, state = tinyiree.compile(TEXT, **options), {}
    for name, *arguments in CALLS:
        before = where_it_lies(program)
        wanted = tinyiree.interpret(TEXT, *arguments, function=name, state=state)
        np.testing.assert_array_equal(program[name](*arguments), wanted)
        assert_state(program, state)
        assert (where_it_lies(program) == before) == (name == "put")


def test_the_pass_says_why_and_its_stage_runs():
    *_, step = run_steps(
        tinyiree.default_pipeline().until("overwrite-arguments"), tinyiree.parse(TEXT)
    )
    put, swap, double = (remark.text for remark in step.remarks if "in place" in remark.text)
    assert put.startswith("in place") and "still read" in swap and "a few rows" in double
    got, wanted = {}, {}
    for text, state in (str(step.after), got), (TEXT, wanted):
        tinyiree.interpret(text, ROWS, 3, function="put", state=state)
    np.testing.assert_array_equal(got["cache"], wanted["cache"])


def test_a_failure_after_any_task_leaves_the_state(monkeypatch):
    program, run = tinyiree.compile(TEXT, device="python"), python.run_workgroups
    program["put"](ROWS, 3)
    before, place = dict(program.state), where_it_lies(program)
    for tasks in range(1, len(program._device.graphs["put"].steps[0].tasks) + 1):
        turns = iter(range(tasks - 1))

        def failing(*arguments, turns=turns):
            run(*arguments)
            if next(turns, None) is None:
                raise KeyboardInterrupt

        monkeypatch.setattr(python, "run_workgroups", failing)
        with pytest.raises(KeyboardInterrupt):
            program["put"](-ROWS, 4)
        assert_state(program, before)
        assert where_it_lies(program) == place


def during_a_call(monkeypatch, action):
    """`action` runs once, when the next call has overwritten its rows and not yet returned."""

    def run(execution, door, run=Execution._run):
        monkeypatch.setattr(Execution, "_run", run)
        run(execution, door)
        action()

    monkeypatch.setattr(Execution, "_run", run)


def interrupt(*_):
    raise KeyboardInterrupt


def test_a_second_interrupt_does_not_stop_the_rows_from_going_back(monkeypatch):
    program = tinyiree.compile(TEXT)
    during_a_call(monkeypatch, interrupt)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "undo", interrupt)
        program["put"](ROWS, 3)
    assert_state(program, {"cache": 1, "count": 0})


def test_a_debugger_sees_the_old_state_and_the_call_goes_on(monkeypatch):
    program, wanted = tinyiree.compile(TEXT), {}
    during_a_call(monkeypatch, lambda: assert_state(program, {"cache": 1, "count": 0}))
    program["put"](ROWS, 3)
    tinyiree.interpret(TEXT, ROWS, 3, function="put", state=wanted)
    assert_state(program, wanted)


def test_a_reader_under_way_keeps_its_moment():
    program = tinyiree.compile(TEXT)
    loan = program.state._borrow()
    program["put"](ROWS, 3)
    place = where_it_lies(program)
    program["put"](ROWS, 9)
    assert (loan.arrays["cache"] == 1).all() and where_it_lies(program) == place


def test_readers_and_writers_in_threads():
    """Each call adds 1 to a row twice, and leaves the first two rows of its three at 1 and 3."""
    program, ones, faults = tinyiree.compile(TEXT), np.ones_like(ROWS), []

    def read():
        while (state := program["get"]())[1] < 100:
            faults.extend([state[1]] * int(state[0].sum() != 256 * 16 + 32 * state[1]))

    readers = [threading.Thread(target=read, daemon=True) for _ in range(2)]
    for each in readers:
        each.start()
    for at in range(0, 200, 2):
        program["put"](ones, at)
    for each in readers:
        each.join()
    assert not faults and program.state["count"] == 100


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_in_the_middle_of_a_call_has_the_old_state():
    from tests.runtime.support import run_script

    script = """
    from tests.test_in_place import *
    program, patch = tinyiree.compile(TEXT), pytest.MonkeyPatch()

    def fork():
        if not os.fork():
            os._exit(int((program.state["cache"] != 1).any()))
        print(os.wait()[1])

    def from_another_thread():
        (thread := threading.Thread(target=fork)).start()
        thread.join()

    during_a_call(patch, from_another_thread)
    program["put"](ROWS, 3)
    """
    assert run_script(script) == "0\n"


def test_profiling_and_saving(tmp_path):
    program = tinyiree.compile(TEXT)
    program["put"](ROWS, 3)
    before = dict(program.state)
    program["put"].profile(-ROWS, 9)
    program.save(tmp_path / "cache.tiree")
    for each in program, tinyiree.load(tmp_path / "cache.tiree"):
        assert_state(each, before)


DONATED = """
func.func @main(%x: T, %y: T) -> T attributes {donated = [0]} {
  %0 = stablehlo.add %x, %y : T
  return %0 : T
}""".replace("T", "tensor<64x64xf32>")


def test_a_numpy_array_is_never_overwritten():
    x, program = np.ones((64, 64), np.float32), tinyiree.compile(DONATED)
    assert program._device.graphs["main"].in_place == ((0, 0),)
    assert (program(x, x) == 2).all() and (x == 1).all()
    with pytest.raises(tinyiree.Error, match="donated must list"):
        tinyiree.parse(DONATED.replace("[0]", "[2]"))


def test_the_verifier_refuses_what_was_not_given_up_and_a_missing_journal():
    lowered = tinyiree.default_pipeline().run(tinyiree.parse(DONATED))
    stolen = tinyiree.parse(str(lowered).replace("donated = [0]", "donated = []"))
    assert "not donated" in next(memory_faults(stolen)).message

    module = tinyiree.default_pipeline().run(tinyiree.parse(TEXT))
    forgetful = tinyiree.parse(str(module).replace("journal_of = 2", "journal_of = 0", 1))
    assert "without a journal" in next(memory_faults(forgetful)).message
