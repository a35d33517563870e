"""Asks LLVM what this CPU is, and whether it can run the code of a target."""

import os
from dataclasses import replace

import llvmlite.binding as llvm

from tinyiree.errors import Error
from tinyiree.target import Target, host


def this_cpu() -> Target:
    """This machine, or the narrower one that Numba's two environment variables describe."""
    cpu = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    features = os.environ.get("NUMBA_CPU_FEATURES")
    if features is None:
        features = "" if cpu == "generic" else llvm.get_host_cpu_features().flatten()
    target = Target("host", triple=llvm.get_process_triple(), cpu=cpu, features=features)
    vector_bytes = 64 if target.has("avx512f") else 32 if target.has("avx") else 16
    registers = 16 if target.triple.startswith("x86") and not target.has("avx512f") else 32
    return replace(target, vector_bytes=vector_bytes, registers=registers)


def as_run_here(target: Target) -> Target:
    """The same instructions, for this operating system. Refuses those that this CPU lacks."""
    here = host()
    needed = [each[1:] for each in target.features.split(",") if each.startswith("+")]
    if _architecture(target) not in ("", _architecture(here)):
        reason = f"it is {_architecture(here)}, not {_architecture(target)}"
    elif missing := [each for each in needed if not here.has(each) and each != "neon"]:
        reason = f"it lacks {missing[0]}"  # every aarch64 has Neon, whether LLVM lists it or not
    else:
        return replace(target, triple=here.triple)
    error = Error(f"this CPU cannot run code for the target {target.name}: {reason}")
    error.note = "the device python runs the kernels of any target"
    raise error


def _architecture(target: Target) -> str:
    return target.triple.partition("-")[0].replace("arm64", "aarch64")
