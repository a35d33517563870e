"""Whole random programs, and the comparison of the engines on them."""

import warnings
from dataclasses import dataclass

import numpy as np

import tinyiree
from tests.differential.cliffs import extend as extend_with_cliffs
from tests.differential.draft import Draft
from tests.differential.families import extend
from tinyiree.backends import backend_for
from tinyiree.ir import Function, Module, Region
from tinyiree.ir.types import ELEMENT_TYPES
from tinyiree.ir.updating import remove_dead_code

OPTIONAL_PASSES = [
    "unroll-loops",
    "simplify",
    "undilate-convolutions",
    "pad-convolutions",
    "transpose-convolutions",
    "sink-transposes",
    "winograd",
    "ungroup-convolutions",
    "form-attention",
    "form-contractions",
    "fit-integers",
    "split-reductions",
    "pack-operands",
    "simplify-packed",
    "update-in-place",
    "hoist-invariants",
    "fuse-loops",
    "overwrite-arguments",
    "form-dispatches",
]
GPU_PASSES = ["reduce-in-trees", "stage-operands", "coalesce-accesses"]


@dataclass(frozen=True)
class Case:
    text: str
    arguments: list[np.ndarray]
    without: list[str]
    device: str
    sanitize: bool

    def __repr__(self):
        return f"// on {self.device}, without {self.without}, sanitize={self.sanitize}\n{self.text}"


def draw_case(random, for_xla=False, narrow=False, device=None, cliffs=False):
    """Without a `device`, the program is for one of the CPU's."""
    missing = backend_for(device).target.missing_types if device else ()
    draft = Draft(random, for_xla, narrow, tuple(ELEMENT_TYPES[name] for name in missing))
    extend_with_cliffs(draft) if cliffs else extend(draft, random.randint(1, 7))
    last = draft.any()
    used = {value for op in draft.builder.operations for value in op.inputs}
    results = [v for v in draft.values if draft.chance(0.1 if v in used else 0.8)]
    results = draft.shuffled([last, *results])
    body = remove_dead_code(Region((), tuple(draft.builder.operations), tuple(results)))
    body = Region(tuple(draft.arguments), body.operations, body.results)
    without = draft.shuffled(OPTIONAL_PASSES)[: random.choice([0, 0, 0, 1, 1, 4])]
    device = device or random.choice(["local-task", "local-sync"])
    if backend_for(device).target.is_gpu:
        without += draft.subset(GPU_PASSES, 0.1)
    sanitize = draft.chance(0.05) and backend_for(device).sanitizer() is not None
    text = str(Module((Function("main", body),)))
    return Case(text, list(draft.arguments.values()), without, device, sanitize)


def assert_equal(results, expected):
    """No tolerance. A NaN equals any NaN, and 0 equals -0."""
    results, expected = (x if isinstance(x, tuple) else (x,) for x in (results, expected))
    for number, (got, wanted) in enumerate(zip(results, expected, strict=True)):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), f"result {number}"
        with np.errstate(invalid="ignore"):
            wrong = (got != wanted) & ((got == got) | (wanted == wanted))
        assert not wrong.any(), (
            f"result {number} has {wrong.sum()} of {wrong.size} wrong, first at "
            f"{np.argwhere(wrong)[0].tolist()}: {got[wrong][:4]}, expected {wanted[wrong][:4]}"
        )


def check_kernels(case):
    pipeline = tinyiree.default_pipeline()
    for name in case.without:
        pipeline = pipeline.without(name)
    module, arguments = tinyiree.parse(case.text), [x.copy() for x in case.arguments]
    with warnings.catch_warnings(action="error", category=RuntimeWarning):  # the sanitizer's
        program = tinyiree.compile(module, pipeline, case.device, sanitize=case.sanitize)
    assert_equal(program(*arguments), tinyiree.interpret(module, *case.arguments))
    assert_equal(tuple(arguments), tuple(case.arguments))


def run_xla(case):
    """XLA's results, or None where it fails to compile a valid program."""
    import jax
    from jax.extend.backend import get_backend, get_compile_options

    with jax.enable_x64():
        backend, options = get_backend("cpu"), get_compile_options(1, 1)
        try:
            program = backend.compile_and_load(case.text, backend.devices()[:1], options)
        except jax.errors.JaxRuntimeError:
            return None
        return tuple(map(np.array, program.execute([jax.device_put(x) for x in case.arguments])))
