"""Under the sanitizer, a fault is a warning at compile time and a report when it happens."""

import re
import warnings
from pathlib import Path

import numpy as np
import pytest

import tinyiree
from tests.passes import faults
from tests.passes.faults import CHAIN, NEGATE
from tests.passes.support import CASES, MODELS, assert_expected, inputs, stem
from tinyiree.codegen.nest import Nest

X = np.arange(37, dtype=np.float32)
MASKED_OR_CLAMPED = [path for path in CASES if re.search("pad|range|empty|while", path.stem)]


def sanitized(text, pipeline, warning):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        program = tinyiree.compile(text, pipeline, sanitize=True)
    assert any(re.search(warning, str(each.message)) for each in caught)
    return program


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("path", MODELS + MASKED_OR_CLAMPED, ids=stem)
def test_a_sound_program_runs_as_ever(path):
    assert_expected(path, tinyiree.compile(path, sanitize=True)(*inputs(path)))


@pytest.mark.parametrize(("distance", "index"), [(1, 37), (-1, -1)])
@pytest.mark.parametrize("kind", ["load", "store"])
def test_the_report_names_dispatch_index_and_line(kind, distance, index, monkeypatch):
    faults.shift_accesses(monkeypatch, kind, distance)
    program = sanitized(NEGATE, None, "cannot prove that kernel @negate")
    for _ in range(2):
        cause = f"dispatch @negate_37: a {kind} of .* at index {index}, where there are 37 elements"
        with pytest.raises(tinyiree.Error, match=cause) as caught:
            program(X)
        assert caught.value.location.line == 3
        assert "%0 = stablehlo.negate" in str(caught.value)
    kernel = Path(re.search(r"\(see (.*)\)", caught.value.message)[1])
    assert "def negate_37(" in kernel.read_text()


@pytest.mark.parametrize("distance", [2**44, -(2**44)])
@pytest.mark.parametrize("kind", ["load", "store"])
def test_a_stray_access_never_happens(kind, distance, monkeypatch):
    faults.shift_accesses(monkeypatch, kind, distance)  # far enough to crash, if it did
    with pytest.raises(tinyiree.Error, match="out of bounds"):
        sanitized(NEGATE, None, "cannot prove")(X)


def test_the_first_of_many_faults_is_reported(monkeypatch):
    faults.shift_accesses(monkeypatch, "load", -(10**6))
    with pytest.raises(tinyiree.Error, match="at index -1000000,"):
        sanitized(NEGATE.replace("37", "500000"), None, "cannot prove")(np.ones(500_000, "f4"))


def test_an_element_that_is_never_written_is_poison(monkeypatch):
    monkeypatch.setattr(Nest, "store", lambda *arguments: None)
    assert np.isnan(tinyiree.compile(NEGATE, sanitize=True)(X)).all()


def test_oversized_scratch_is_really_there(monkeypatch):
    faults.use_scratch(monkeypatch, 64 << 20)
    np.testing.assert_array_equal(sanitized(NEGATE, None, "bytes of scratch")(X), -X)


@pytest.mark.parametrize("name", faults.BAD_MEMORY)
def test_a_bad_memory_plan_is_a_warning_and_runs_safely(name):
    result = sanitized(CHAIN, *faults.BAD_MEMORY[name])(faults.X)
    assert np.array_equal(result, faults.WANTED) == (name != "overlap")


def test_only_the_pass_that_made_a_fault_is_named():
    with pytest.warns(RuntimeWarning) as caught:
        tinyiree.compile(CHAIN, faults.with_plan(1, 512, 4096), sanitize=True)
    assert ["plan-memory broke" in str(each.message) for each in caught] == [True, True]


def test_a_buffer_past_all_memory():
    program = sanitized(CHAIN, faults.with_plan(2**60, 512, 64), "of an arena of 64")
    with pytest.raises(tinyiree.Error, match="more memory than there is"):
        program(faults.X)


@pytest.mark.parametrize("kind", ["load", "store"])
def test_even_offset_0_is_outside_an_empty_buffer(kind, monkeypatch):
    right = getattr(Nest, kind)

    def into_nothing(nest, buffer, offset, *rest, **options):
        return right(nest, nest.allocate(buffer.dtype, 0), offset, *rest, **options)

    monkeypatch.setattr(Nest, kind, into_nothing)
    program = sanitized(NEGATE.replace("37x", ""), None, "cannot prove")
    with pytest.raises(tinyiree.Error, match="at index 0, where there are 0 elements"):
        program(np.float32(1))
