"""Globals, in the parser, the interpreter, each stage and compiled programs."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import tinyiree
from tinyiree.backends.cpu.scheduling.execution import Execution
from tinyiree.ir import Module
from tinyiree.passes.pipeline import run_steps


def expand(text):
    """V is a pair of floats, I an integer and B a boolean. `load` and `store` are ml_program's."""
    for short, long in ("V", "2xf32"), ("I", "i32"), ("B", "i1"):
        text = re.sub(rf"\b{short}\b", f"tensor<{long}>", text)
    return re.sub(r"(?<= )(load|store)(?= @)", r"ml_program.global_\1", text)


TEXT = expand("""
ml_program.global private mutable @sum(dense<[1.0, 2.0]> : V) : V
ml_program.global private mutable @count : I
ml_program.global private @step(dense<1> : I) : I

func.func private @tick() -> I {
  %old = load @count : I
  %step = ml_program.global_load_const @step : I
  %new = stablehlo.add %old, %step : I
  store @count = %new : I
  return %new : I
}
func.func @add(%x: V) -> (V, V) {
  %old = load @sum : V
  %0 = stablehlo.add %old, %x : V
  store @sum = %0 : V
  %unused = call @tick() : () -> I
  %new = load @sum : V
  return %old, %new : V, V
}
func.func @set(%x: V) {
  store @sum = %x : V
  return
}
func.func @get() -> V {
  %0 = load @sum : V
  return %0 : V
}
func.func @add_until(%stop: I, %x: V) {
  stablehlo.while() cond {
    %count = load @count : I
    %more = stablehlo.compare LT, %count, %stop : (I, I) -> B
    stablehlo.return %more : B
  } do {
    %0:2 = func.call @add(%x) : (V) -> (V, V)
    stablehlo.return
  }
  return
}
func.func @tick_in_condition(%stop: I, %x: V) -> V {
  %end = stablehlo.while(%y = %x) : V cond {
    %count = func.call @tick() : () -> I
    %more = stablehlo.compare LT, %count, %stop : (I, I) -> B
    stablehlo.return %more : B
  } do {
    store @sum = %y : V
    %twice = stablehlo.add %y, %y : V
    stablehlo.return %twice : V
  }
  return %end : V
}
func.func @choose(%which: I, %x: V) -> V {
  "stablehlo.case"(%which) ({
    store @sum = %x : V
    stablehlo.return
  }, {
    %unused = func.call @tick() : () -> I
    stablehlo.return
  }) : (I) -> ()
  %0 = load @sum : V
  return %0 : V
}
func.func @load_in_comparator(%x: tensor<3xi32>) -> tensor<3xi32> {
  %0 = "stablehlo.sort"(%x) ({
  ^bb0(%a: I, %b: I):
    %count = load @count : I
    %left = stablehlo.xor %a, %count : I
    %right = stablehlo.xor %b, %count : I
    %less = stablehlo.compare LT, %left, %right : (I, I) -> B
    stablehlo.return %less : B
  }) {dimension = 0} : (tensor<3xi32>) -> tensor<3xi32>
  return %0 : tensor<3xi32>
}
""")
# Each call in turn, its results, and then @sum and @count.
CALLS = [
    ("get", (), [1, 2], [1, 2], 0),
    ("add", ([10, 20],), [[1, 2], [11, 22]], [11, 22], 1),
    ("load_in_comparator", ([0, 1, 2],), [1, 0, 2], [11, 22], 1),
    ("add_until", (4, [1, 1]), [], [14, 25], 4),
    ("add_until", (0, [1, 1]), [], [14, 25], 4),
    ("tick_in_condition", (7, [1, 3]), [4, 12], [2, 6], 7),
    ("tick_in_condition", (0, [1, 3]), [1, 3], [2, 6], 8),
    ("choose", (1, [5, 5]), [2, 6], [2, 6], 9),
    ("choose", (0, [5, 5]), [5, 5], [5, 5], 9),
    ("set", ([7, 8],), [], [7, 8], 9),
]
SMALL = TEXT[: TEXT.index("func.func @add_until")]


def follow_calls(call, state):
    for name, arguments, results, total, count in CALLS:
        assert np.array(call(name, arguments)).tolist() == results, name
        assert (state["sum"].tolist(), state["count"]) == (total, count), name


def interpret_calls(module):
    state = {}
    follow_calls(
        lambda name, args: tinyiree.interpret(module, *args, function=name, state=state), state
    )


def test_the_interpreter_keeps_state_only_where_it_is_told_to():
    module = tinyiree.parse(TEXT)
    interpret_calls(module)
    assert tinyiree.interpret(module, function="get").tolist() == [1, 2]


def test_every_stage_prints_parses_and_means_the_same():
    module = tinyiree.parse(TEXT)
    interpret_calls(tinyiree.parse(str(module)))
    for step in run_steps(tinyiree.default_pipeline(), module):
        interpret_calls(tinyiree.parse(str(step.after)))


def test_a_pass_that_runs_before_inline_cannot_drop_or_share_an_access():
    alone = tinyiree.default_pipeline().until("simplify").without("inline").without("decompose")
    interpret_calls(alone.run(tinyiree.parse(TEXT)))


@pytest.mark.parametrize("options", [{}, {"device": "python"}, {"sanitize": True}])
def test_a_program_keeps_state(options):
    program = tinyiree.compile(TEXT, **options)
    follow_calls(lambda name, args: program[name](*args), program.state)


def test_a_pass_may_drop_every_private_function():
    def public_only(module):
        return Module(tuple(replace(each) for each in module.functions if each.public))

    pipeline = tinyiree.default_pipeline().insert_after("inline", public_only)
    assert tinyiree.compile(SMALL, pipeline)["add"]([1, 1])[1].tolist() == [2, 3]


@pytest.fixture
def program():
    return tinyiree.compile(SMALL)


def test_each_program_has_its_own_state(program):
    program["set"]([5, 6])
    assert tinyiree.compile(SMALL)["get"]().tolist() == [1, 2]
    assert list(program.state) == ["sum", "count"] and program.state.get("step") is None
    with pytest.raises(tinyiree.Error, match="no mutable global 'summ'; did you mean sum"):
        program.state["summ"]


def test_state_shares_no_memory_with_the_caller(program):
    given = np.float32([3, 4])
    for put in (program["set"], lambda x: program.state.update({"sum": x})):
        given[:] = 3, 4
        put(given)
        for array in (given, program["get"](), program.state["sum"], *program["add"]([0, 0])):
            array[:] = -1
        assert program.state["sum"].tolist() == [3, 4]
    state = {}
    tinyiree.interpret(SMALL, given, function="set", state=state)
    assert not np.shares_memory(state["sum"], given)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"sum": [1, 2, 3]}, "@sum must be tensor<2xf32>, but got tensor<3xf32>"),
        ({"sum": np.zeros(2)}, "its elements are f64"),
        ({"summ": [1, 2]}, "no mutable global 'summ'; did you mean sum"),
        ({"step": 2}, "no mutable global 'step'"),
    ],
)
def test_state_that_does_not_fit_is_refused_whole(program, values, message):
    with pytest.raises(tinyiree.Error, match=message):
        program.state.update({"count": 5, **values})
    assert program.state["count"] == 0
    with pytest.raises(tinyiree.Error, match=message):
        tinyiree.interpret(SMALL, function="get", state=values)


def test_a_failed_or_interrupted_call_changes_nothing(program, monkeypatch):
    def interrupted(execution, door, run=Execution._run):
        run(execution, door)
        raise KeyboardInterrupt

    for _ in range(3):  # until results are made in memory that has been the state's
        program["add"]([1, 1])
    with pytest.raises(tinyiree.Error, match="takes 1 argument"):
        program["add"]()
    with monkeypatch.context() as patch:
        patch.setattr(Execution, "_run", interrupted)
        for _ in range(3):
            with pytest.raises(KeyboardInterrupt):
                program["add"]([100, 100])
    program["add"].profile([1, 1])
    assert program["add"]([1, 1])[1].tolist() == [5, 6] and program.state["count"] == 4


def test_a_failed_check_leaves_the_interpreters_state():
    text = SMALL.replace("  return\n", expand("  check.expect_eq_const %x, dense<0.0> : V\nreturn"))
    state = {"sum": [3, 4]}
    with pytest.raises(tinyiree.Error, match="expect_eq"):
        tinyiree.interpret(text, [9, 9], function="set", state=state)
    assert state == {"sum": [3, 4]}


def test_threads_lose_no_update(program):
    with ThreadPoolExecutor(4) as pool:
        seen = pool.map(lambda _: float(program["add"]([1, 0])[0][0]), range(1000))
    assert sorted(seen) == list(range(1, 1001)) and program.state["count"] == 1000


def test_an_update_is_one_kernel_and_no_copy():
    text = expand("""
      util.global private mutable @w : V
      func.func @main(%x: V) {
        %0 = util.global.load @w : V
        %1 = stablehlo.subtract %0, %x : V
        util.global.store %1, @w : V
        return
      }""")
    module = tinyiree.default_pipeline().run(tinyiree.parse(text))
    operations = module["main"].body.operations
    assert [op.name for op in operations] == ["stream.alloc", "stream.dispatch"]


SPELLINGS = expand("""
module @spellings {
  ml_program.global public mutable @"_state$0"(dense_resource<blob> : V) : V loc(unknown)
  util.global private mutable @a {noinline} = dense<3.0> : V
  util.global private mutable @b <inlining_policy = #util.inline.never> : V = dense<4.0> : V
  util.global private mutable @c = #util.uninitialized : V
  util.global private mutable @d = -5 : i32
  util.global private @fixed {inlining_policy = #util.inline.never} : V
  "ml_program.global"() <{is_mutable, sym_name = "e", type = V, value = dense<6.0> : V}> : () -> ()
  "util.global"() <{initial_value = 7 : i32, is_mutable, sym_name = "f", type = i32}> : () -> ()
  util.func private @doubled() -> V {
    %0 = util.global.load @a : V
    %1 = stablehlo.add %0, %0 : V
    util.return %1 : V
  }
  util.initializer {
    %0 = util.call @doubled() : () -> V
    util.global.store %0, @fixed : V
    util.return
  }
  util.initializer {
    %0 = "util.global.load"() <{global = @fixed, is_immutable}> : () -> V
    util.global.store %0, @a : V
    util.return
  }
  util.func public @main() -> V {
    %0 = util.global.load immutable @fixed : V
    util.return %0 : V
  }
}
{-# dialect_resources: { builtin: { blob: "0x040000000000803F00000040" } } #-}
""")


def test_the_spellings_of_both_dialects(tmp_path):
    expected = {"_state$0": [1, 2], "a": [6, 6], "b": [4, 4], "c": [0, 0], "d": -5}
    expected |= {"e": [6, 6], "f": 7}
    state = {}
    assert tinyiree.interpret(str(tinyiree.parse(SPELLINGS)), state=state).tolist() == [6, 6]
    program = tinyiree.compile(SPELLINGS)
    program.save(tmp_path / "saved.tiree")
    loaded = tinyiree.load(tmp_path / "saved.tiree")
    assert program().tolist() == loaded().tolist() == [6, 6]
    for each in (state, program.state, loaded.state):
        assert {name: array.tolist() for name, array in each.items()} == expected


def test_iree_agrees():
    compiler, runtime = (pytest.importorskip(f"iree.{name}") for name in ("compiler", "runtime"))
    text = SMALL.replace("mutable @count", expand("mutable @count(dense<0> : I)"))  # IREE needs one
    binary = compiler.compile_str(text, target_backends=["vmvx"], input_type="stablehlo")
    theirs, ours = runtime.load_vm_flatbuffer(binary, driver="local-sync"), tinyiree.compile(SMALL)
    for x in np.float32([[1, 2], [30, 40]]):
        assert [r.to_host().tolist() for r in theirs.add(x)] == np.array(ours["add"](x)).tolist()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("%0 = load @sum", "%0 = load @summ", "undefined global @summ; did you mean @sum"),
        ("%0 = load @sum", "%0 = load @tick", "undefined global @tick"),
        ("%0 = load @sum", "%0 = load @count", "@count holds tensor<i32>, but %0 is tensor<2xf32>"),
        ("store @count", "store @step", "@step is not mutable"),
        ("call @tick()", "call @count()", "@count is not a function"),
        ("@count : I\nml", "@sum : I\nml", "redefinition of @sum"),
        ("dense<1> : I)", "dense<1.0> : V)", "but its initial value is tensor<2xf32>"),
        ("(dense<1> : I)", "", "needs an initial value"),
        ("(dense<1> : I)", "(#ml_program.extern<I>)", "write it as dense"),
        ("private mutable @count", "private mutabel @count", "not mutabel"),
        ("mutable @count : I", "mutable @count", "@count needs a type"),
        ("mutable @count : I", "mutable @count : tuple<I>", "must be a tensor"),
        ("@get() -> V", "@get() -> V attributes {reads = 3}", "reads must list"),
        ("%count = load @count : I\n    %left", "%count = call @tick() : () -> I\n%left", "order"),
    ],
)
def test_faults_are_named(old, new, message):
    text = TEXT.replace(expand(f" {old}")[1:], expand(f" {new}")[1:])
    assert text != TEXT
    with pytest.raises(tinyiree.Error, match=rf"<string>:\d+:\d+: error: .*{message}"):
        tinyiree.parse(text)
