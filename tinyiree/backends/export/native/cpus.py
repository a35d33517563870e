"""The levels that `--cpu` chooses from: what the kernels may use, and so what a CPU must have."""

from dataclasses import dataclass

from tinyiree.errors import Error
from tinyiree.target import Target, host


@dataclass(frozen=True)
class Cpu:
    name: str
    features: tuple[str, ...]  # in LLVM's spelling. `cpu_features.c` asks the CPU for each
    vector_bytes: int
    registers: int
    model: str  # the CPU whose timings LLVM orders instructions for. It must imply no more features

    def target(self, triple: str, cores: int) -> Target:
        features = ",".join(f"+{each}" for each in self.features)
        sizes = self.vector_bytes, self.registers, cores
        return Target(self.name, *sizes, triple=triple, cpu=self.model, features=features)


_V2 = "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"
_V3 = *_V2, "avx", "avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "movbe"
_V4 = *_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"

LEVELS = {  # each has all that the one before it has
    "x86_64": (
        Cpu("x86-64", ("sse2",), 16, 16, "x86-64"),
        Cpu("x86-64-v2", _V2, 16, 16, "x86-64-v2"),
        Cpu("x86-64-v3", _V3, 32, 16, "x86-64-v3"),
        Cpu("x86-64-v4", _V4, 64, 32, "x86-64-v4"),
        Cpu("x86-64-v4-vnni", (*_V4, "avx512vnni"), 64, 32, "x86-64-v4"),
    ),
    "aarch64": (
        Cpu("armv8-a", ("neon",), 16, 32, "generic"),
        Cpu("armv8.2-a", ("neon", "rdm", "dotprod", "fullfp16"), 16, 32, "generic"),
    ),
}


def named(architecture: str, name: str) -> Cpu:
    """`native` is the highest level that this machine has."""
    levels = LEVELS[architecture]
    if name == "native" and host().triple.replace("arm64", "aarch64").startswith(architecture):
        fitting = [cpu for cpu in levels[1:] if all(map(host().has, cpu.features))]
        return (fitting or levels[:1])[-1]
    if not (found := [cpu for cpu in levels if cpu.name == name]):
        choices = ", ".join(cpu.name for cpu in levels)
        raise Error(f"there is no CPU level {name!r} for {architecture}; choose from {choices}")
    return found[0]
