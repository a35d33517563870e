"""Every stage is a whole program, and passes can be removed and swapped."""

from itertools import pairwise

import pytest

import tinyiree
from tests.passes import naive
from tests.passes.support import CASES, MODELS, assert_expected, inputs, stem
from tests.runtime.support import DOUBLE, run_script
from tinyiree.passes.pipeline import run_steps

PIPELINE = tinyiree.default_pipeline()
LATE = PIPELINE.names[len(PIPELINE.until("preprocessing").names) :]
OPTIONAL = [name for name in PIPELINE.names if name not in ("inline", "decompose", *LATE)]
OPTIONAL += ["fuse-loops", "overwrite-arguments"]
FOR_A_GPU = "reduce-in-trees", "stage-operands", "coalesce-accesses"
NAIVE = {
    "form-dispatches": naive.one_op_a_dispatch,
    "bufferize": naive.one_buffer_a_value,
    "plan-memory": naive.no_reuse,
}


def check(path, pipeline):
    assert_expected(path, tinyiree.compile(path, pipeline)(*inputs(path)))


@pytest.mark.parametrize("path", MODELS + CASES, ids=stem)
def test_every_stage_prints_parses_and_interprets_and_is_left_alone(path):
    module = tinyiree.parse(path)
    texts = {module: str(module)}
    for step in run_steps(PIPELINE, module):
        is_new = str(step.after) not in texts.values()
        texts.setdefault(step.after, str(step.after))
        if is_new:
            parsed = tinyiree.parse(texts[step.after])
            assert str(parsed) == texts[step.after], step.name
            assert_expected(path, tinyiree.interpret(parsed, *inputs(path)))
    assert [str(stage) for stage in texts] == list(texts.values())


@pytest.mark.parametrize("path", MODELS, ids=stem)
def test_the_text_is_all_that_passes_hand_on(path):
    pipeline = PIPELINE
    for name in PIPELINE.names:

        def reparse(module):
            return tinyiree.parse(str(module))

        reparse.__name__ = f"reparse after {name}"
        pipeline = pipeline.insert_after(name, reparse)
    check(path, pipeline)


@pytest.mark.parametrize("path", MODELS, ids=stem)
def test_every_op_keeps_a_line_of_the_source(path):
    for step in run_steps(PIPELINE, tinyiree.parse(path)):
        assert {op.location and op.location.file for op in step.after.walk()} == {str(path)}


@pytest.mark.parametrize("name", OPTIONAL)
@pytest.mark.parametrize("path", MODELS, ids=stem)
def test_without_an_optional_pass(path, name):
    check(path, PIPELINE.without(name))


@pytest.mark.parametrize("path", MODELS + CASES, ids=stem)
def test_without_any_optional_pass(path):
    pipeline = PIPELINE
    for name in OPTIONAL:
        pipeline = pipeline.without(name)
    check(path, pipeline)


@pytest.mark.parametrize("names", [*([name] for name in NAIVE), list(NAIVE)], ids="+".join)
@pytest.mark.parametrize(
    "path",
    MODELS + [path for path in CASES if "while" in path.stem or "self" in path.stem],
    ids=stem,
)
def test_with_naive_passes(path, names):
    pipeline = PIPELINE
    for name in names:
        pipeline = pipeline.replace(name, NAIVE[name])
    check(path, pipeline)


NEEDS_EVERY_PASS = """
func.func @main(%x: T) -> T {
  %0 = func.call @square(%x) : (T) -> T
  %1 = stablehlo.cholesky %0, lower = true : T
  return %1 : T
}
func.func private @square(%x: T) -> T {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [1] : (T, T) -> T
  return %0 : T
}
""".replace("T", "tensor<3x3xf32>")


@pytest.mark.parametrize(
    "name", [n for n in PIPELINE.names if n not in (*OPTIONAL, *FOR_A_GPU, "form-dispatches")]
)
def test_without_a_required_pass(name):
    with pytest.raises(tinyiree.Error, match=f"`{name}`") as caught:
        tinyiree.compile(NEEDS_EVERY_PASS, PIPELINE.without(name))
    assert caught.value.location


def test_each_method_returns_a_new_pipeline():
    def mine(module):
        return module

    names = PIPELINE.names
    assert len(set(names)) == len(names)
    assert PIPELINE.replace("simplify", mine).names == names
    assert ("inline", "mine") in pairwise(PIPELINE.insert_after("inline", mine).names)
    assert set(names) - set(PIPELINE.without("simplify").names) == {"simplify"}
    assert PIPELINE.until("bufferize").names == names[: names.index("bufferize") + 1]
    assert PIPELINE.until("flow").names[-1] == "outline-dispatches"
    assert PIPELINE.names == tinyiree.default_pipeline().names


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: PIPELINE.without("bufferise"), "did you mean bufferize"),
        (lambda: PIPELINE.replace("inline", "simplify"), "must be a function"),
        (lambda: PIPELINE.insert_after("inline", len).insert_after("inline", len), "already has"),
        (lambda: PIPELINE.run(DOUBLE), "`parse` it first"),
    ],
)
def test_mistakes_with_a_pipeline(mistake, cause):
    with pytest.raises(tinyiree.Error, match=cause):
        mistake()


def test_parsing_interpreting_and_passes_never_import_numba():
    script = """
    from tests.passes.support import MODELS, inputs
    for path in MODELS:
        module = tinyiree.default_pipeline().run(tinyiree.parse(path))
        tinyiree.interpret(str(module), *inputs(path))
    print("numba" in sys.modules)
    """
    assert run_script(script) == "False\n"
