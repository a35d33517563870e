"""The machine that a program is compiled for, as plain data.

Passes and code generation ask `current()`. A pipeline sets it: see `Pipeline.for_target`.
"""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from tinyiree.errors import Error
from tinyiree.system.interrupts import uninterrupted
from tinyiree.system.limits import cores


@dataclass(frozen=True)
class Target:
    name: str
    vector_bytes: int = 16
    registers: int = 16  # how many vectors they hold
    cores: int = 1
    first_cache_bytes: int = 32 * 1024  # of one core, at least
    second_cache_bytes: int = 256 * 1024
    scratch_bytes: int = 256 * 1024  # the most that a kernel may use on one worker
    shares_memory: bool = False  # whether kernels work on the caller's arrays, and not on copies
    missing_types: tuple[str, ...] = ()  # such as "f64"; an op on one is refused
    # A GPU. Its workgroups are made of invocations, which run side by side.
    invocations: int = 1  # the most in one workgroup
    shared_bytes: int = 0  # of workgroup memory, which those invocations share
    grid: int | None = None  # the most workgroups along one dimension of a launch
    loop_trips: int | None = None  # the most that one invocation may make, in all its loops
    word_bytes: int = 1  # the least that a store can write
    # The instructions, in LLVM's spelling. Only a back end that uses LLVM reads these.
    triple: str = ""
    cpu: str = "generic"
    features: str = ""  # "+avx2,+fma,-avx512f"

    @property
    def is_gpu(self) -> bool:
        return self.invocations > 1

    def per_word(self, dtype: np.dtype) -> int:
        """How many elements are packed into one word of memory."""
        return max(1, self.word_bytes // dtype.itemsize)

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def has_slow_subnormals(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def can_prefetch(self) -> bool:
        return self.triple.startswith(("x86_64", "aarch64", "arm64"))

    def multiplies_quads(self, left: np.dtype, right: np.dtype) -> bool:
        """Whether one instruction adds four products of such bytes to each i32 of a vector."""
        if self.has("avx512vnni") or (self.has("avxvnni") and self.vector_bytes <= 32):
            return {left.name, right.name} == {"uint8", "int8"}
        return self.has("dotprod") and left == right and left.name in ("uint8", "int8")

    def lanes(self, dtype: np.dtype) -> int:
        """Elements in one vector. Narrow types count as 32 bits, in which most sums are kept."""
        return self.vector_bytes // max(4, min(8, dtype.itemsize))


_X86, _AVX2 = "x86_64-unknown-linux-gnu", "+sse2,+sse4.2,+avx,+avx2,+fma,+f16c"
_AVX512 = f"{_AVX2},+avx512f,+avx512bw,+avx512dq,+avx512vl"
_PRESETS = (
    Target("avx512", 64, 32, triple=_X86, cpu="x86-64", features=_AVX512),
    Target("avx2", 32, 16, triple=_X86, cpu="x86-64", features=_AVX2),
    Target("neon", 16, 32, triple="aarch64-unknown-linux-gnu", features="+neon"),
    # Of x86's 16 registers, V8 keeps one, and one holds a product: SIMD128 has no multiply-add.
    Target("wasm", 16, 14, triple="wasm32-unknown-unknown", features="+simd128"),
    # The limits that every WebGPU adapter meets. That on trips is Mesa's: its software driver
    # silently ends loops there. On real hardware, such an invocation risks the watchdog.
    Target(
        "webgpu",
        scratch_bytes=0,
        missing_types=("f64", "complex<f64>"),
        invocations=256,
        shared_bytes=16 * 1024,
        grid=65535,
        loop_trips=65535,
        word_bytes=4,
    ),
)
TARGETS = "host", *(preset.name for preset in _PRESETS)


def named(name: str) -> Target:
    """A CPU gets as many cores as this one, so that a comparison shows what the vectors change."""
    if name not in TARGETS:
        raise Error(f"there is no target {name!r}; choose from {', '.join(TARGETS)}")
    target = next((preset for preset in _PRESETS if preset.name == name), None) or _this_cpu()
    return (
        target if name in ("wasm", "webgpu") else replace(target, cores=cores(), shares_memory=True)
    )


def host() -> Target:
    """This machine. Without llvmlite to ask, it is taken to be a plain one."""
    return named("host")


@cache
def _this_cpu() -> Target:
    try:
        with uninterrupted():
            from tinyiree.backends.cpu.machines import this_cpu
    except ImportError:
        return Target("host", triple=platform.machine())
    return this_cpu()


_current: ContextVar[Target | None] = ContextVar("target", default=None)


def current() -> Target:
    """What the running pass compiles for. Outside a pipeline, it is the host."""
    return _current.get() or host()


@contextmanager
def targeting(target: Target) -> Iterator[None]:
    token = _current.set(target)
    try:
        yield
    finally:
        _current.reset(token)
