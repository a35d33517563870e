"""Libraries for an operating system, with a C header, and `run`, a program that calls them."""

import platform
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from tinyiree.backends.export.building import Workshop, workshop
from tinyiree.backends.export.native import cpus
from tinyiree.backends.export.native.interface import write_sources
from tinyiree.backends.export.platforms import Job, Platform
from tinyiree.errors import Error, UnsupportedError
from tinyiree.target import cores

CORES = 8  # tasks are cut finely enough for this many, as the machine is not known
MOST_CONSTANT_BYTES = 2 * 10**9  # code finds them at a distance of 32 bits, with a sign


@dataclass(frozen=True)
class System:
    triple: str  # LLVM's name for it, after the architecture
    for_library: str  # zig's name for it, with the oldest version that the library runs on
    for_run: str
    shared_library: str
    shared_flag: str  # how programs that are linked with it come to know it
    archive_format: str = "gnu"
    run: str = "run"
    other_files: tuple[str, ...] = ()


SYSTEMS = {
    "linux": System(
        "unknown-linux-gnu",
        for_library="linux-gnu.2.17",
        for_run="linux-musl",  # which is linked in, so that `run` needs nothing but the kernel
        shared_library="libmodel.so",
        shared_flag="-soname,libmodel.so",
    ),
    "macos": System(
        "apple-macosx11.0",
        for_library="macos.11.0",
        for_run="macos.11.0",
        shared_library="libmodel.dylib",
        shared_flag="-install_name,@rpath/libmodel.dylib",
        archive_format="darwin",
    ),
    "windows": System(
        "w64-windows-gnu",
        for_library="windows-gnu",
        for_run="windows-gnu",
        shared_library="model.dll",
        shared_flag="--out-implib,model.lib",
        run="run.exe",
        other_files=("model.lib",),
    ),
}


@dataclass(frozen=True)
class Native(Platform):
    architecture: str
    system: str
    default_cpu: str
    is_host: bool = False

    def write(self, job: Job) -> None:
        if self.system not in SYSTEMS or self.architecture not in cpus.LEVELS:
            raise Error(f"there is no export to this machine, {self.architecture}-{self.system}")
        system = SYSTEMS[self.system]
        cpu = cpus.named(self.architecture, self.default_cpu if job.cpu is None else job.cpu)
        triple = f"{self.architecture}-{system.triple}"
        model = job.model(cpu.target(triple, cores() if self.is_host else CORES))
        if len(model.constants) > MOST_CONSTANT_BYTES:
            message = f"the weights take {len(model.constants):,} bytes, and a library holds"
            raise UnsupportedError(f"{message} {MOST_CONSTANT_BYTES:,}; pass some as arguments")
        if self.is_host and platform.libc_ver()[0] == "glibc":  # spares the minute that musl takes
            system = replace(system, for_run=system.for_library)
        with workshop(model, job.progress) as shop:
            write_sources(model, cpu, shop.folder)
            self._link(shop, system)
            libraries = "libmodel.a", system.shared_library, *system.other_files
            for name in "model.h", *libraries, system.run:
                shutil.move(shop.folder / name, job.folder / name)

    def _link(self, shop: Workshop, system: System) -> None:
        """The C is compiled for any CPU of its kind, so that it can refuse one without crashing."""

        def cc(target: str, *arguments: str) -> None:
            flags = "-mcpu=baseline", "-std=gnu23", "-O2", "-s"
            shop.zig("cc", "-target", f"{self.architecture}-{target}", *flags, *arguments)

        parts, shared = ("model.o", "@kernels"), ("-shared", f"-Wl,{system.shared_flag}")
        cc(system.for_library, "-c", "-fPIC", "model.c", "-o", "model.o")
        shop.zig("ar", "rcsD", f"--format={system.archive_format}", "libmodel.a", *parts)
        cc(system.for_library, *shared, *parts, "-lm", "-o", system.shared_library)
        cc(system.for_run, "run.c", "libmodel.a", "-lm", "-o", system.run)

    def command(self, folder: Path) -> list[str]:
        program = str(folder.absolute() / SYSTEMS[self.system].run)
        if (self.architecture, self.system) == (_ARCHITECTURE, _SYSTEM):
            return [program]
        emulator = f"qemu-{self.architecture}"
        if self.system != _SYSTEM or self.system != "linux":
            raise Error(f"this machine cannot run a program for {self.architecture}-{self.system}")
        if not shutil.which(emulator):
            raise Error(f"running this here takes {emulator}, which Debian's qemu-user has")
        return [emulator, program]


_MACHINE = platform.machine().lower()
_ARCHITECTURE = {"amd64": "x86_64", "arm64": "aarch64"}.get(_MACHINE, _MACHINE)
_SYSTEM = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)

HOST = Native(_ARCHITECTURE, _SYSTEM, "native", is_host=True)
X86_64_LINUX = Native("x86_64", "linux", "x86-64-v3")
X86_64_WINDOWS = Native("x86_64", "windows", "x86-64-v3")
AARCH64_LINUX = Native("aarch64", "linux", "armv8-a")
AARCH64_MACOS = Native("aarch64", "macos", "armv8.2-a")
