"""Schedules by hand: any that is accepted gives the oracle's result."""

import re
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

import tinyiree
from tinyiree import samples
from tinyiree.ir import Builder, Function, Module, TensorType
from tinyiree.scheduling import Schedule, kernels, scheduled

GPU = tinyiree.default_pipeline().for_target("webgpu")


def layer(config, sizes, dtype="f4"):
    def fill(builder, x, w):
        y = builder.op("einsum", x, w, einsum_config=config)
        return builder.op("maximum", builder.op("add", y, 1), 0)

    operands = config.partition("->")[0].split(",")
    types = [TensorType([sizes[letter] for letter in each], dtype) for each in operands]
    return Module((Function("main", Builder().region(types, fill)),))


MATMUL = layer("ik,kj->ij", {"i": 7, "j": 21, "k": 5})


@pytest.mark.parametrize("order", list(map("".join, permutations("ijk"))))
def test_each_order_is_the_kernels_and_is_right_in_machine_code(order):
    pipeline = scheduled(Schedule((2, 4), (4, 12), order))
    assert tinyiree.blame(MATMUL, pipeline=pipeline) is None
    [path] = tinyiree.compile(MATMUL, pipeline, device="python").kernel_files.values()
    around = {}
    for line in path.read_text().partition("fma(v")[0].partition("= fma(")[0].splitlines():
        if found := re.match(r"( +)for (\w)", line):
            around[len(found[1])] = found[2]
    assert "".join(around[4 * depth] for depth in (1, 2, 3)) == order


@pytest.mark.parametrize("seed", range(60))
def test_a_random_schedule_changes_no_result(seed):
    random = np.random.default_rng(seed)
    config = random.choice(["ik,kj->ij", "bik,bjk->bij", "ilk,kjl->ji", "k,kj->j"])
    sizes = dict(zip("bijkl", random.integers(2, [4, 12, 12, 6, 4]).tolist()))
    module = layer(str(config), sizes, random.choice(["f4", "f2", "i4", "i1", "f8"]))
    [(name, kernel)] = kernels(module).items()
    tile = np.ones(len(kernel.schedule.tile), int)
    tile[random.integers(len(tile), size=2)] = random.integers(1, 6, 2)
    order = "".join(random.permutation(list(kernel.loops)))
    schedule = Schedule(tile, tile * random.integers(1, 4, len(tile)), order)
    assert tinyiree.blame(module, pipeline=scheduled({name: schedule}), device="python") is None


def test_a_convolution_takes_a_schedule_too():
    text, _ = samples.load("conv_relu")
    [(name, kernel)] = ((n, each) for n, each in kernels(text).items() if "k" in each.loops)
    order = "k" + kernel.schedule.order.replace("k", "")
    assert tinyiree.blame(text, pipeline=scheduled({name: Schedule(order=order)})) is None


@pytest.mark.parametrize("staged", [0, 2])
@pytest.mark.parametrize("tile", [(1, 1), (2, 3), (2, 1)])
def test_invocations_and_stages_on_a_gpu(tile, staged):
    pipeline = scheduled(Schedule(tile, invocations=(2, 4), staged=staged), GPU)
    assert tinyiree.blame(MATMUL, pipeline=pipeline, device="python") is None
    [path] = tinyiree.compile(MATMUL, pipeline, device="python").kernel_files.values()
    assert "Invocations(8)" in path.read_text() and ("yield" in path.read_text()) == bool(staged)


def test_a_kernel_tells_its_loops_and_its_schedule():
    schedule = Schedule((2, 4), (4, 12), "jki")
    [kernel] = kernels(MATMUL, scheduled(schedule)).values()
    assert (kernel.loops, kernel.schedule) == ({"i": 7, "j": 21, "k": 5}, schedule)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: scheduled(Schedule(tile=4)), "an integer from 1 up for each loop"),
        (lambda: scheduled(Schedule(tile=(0, 4))), "an integer from 1 up for each loop"),
        (lambda: scheduled(Schedule(order=[0, 1])), "a string of letters"),
        (lambda: scheduled((2, 4)), "give a Schedule"),
        (lambda: scheduled({"matmul": Schedule()}), "no kernel 'matmul'.*there are: matmul_"),
        (lambda: scheduled(Schedule(tile=(2,))), "each of the loops i, j"),
        (lambda: scheduled(Schedule(order="ij")), "each of the loops i, j, k once"),
        (lambda: scheduled(Schedule((2, 4), (3, 4))), "not made of whole tiles"),
        (lambda: scheduled(Schedule(staged=4)), "for a GPU"),
        (lambda: scheduled(Schedule(staged=-1), GPU), "from 0 up"),
        (lambda: scheduled(Schedule(order="ikj"), GPU), "`k` must come last"),
        (lambda: scheduled(Schedule((1, 8), (512, 512), "kij")), "make the workgroup smaller"),
    ],
)
def test_a_schedule_that_cannot_be_is_refused(make, message):
    with pytest.raises(tinyiree.Error, match=message):
        make().run(layer("ik,kj->ij", {"i": 512, "j": 512, "k": 8}))


def test_the_example_in_the_docs_runs():
    page = (Path(__file__).parents[1] / "docs/schedules.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {})
    assert "apply_schedules" in names["pipeline"].names
