"""Cross-builds one release of llama.cpp with Zig, as a wheel that `setup` installs like any other.

The prebuilt copies lack the dot-product kernels, or need a newer glibc than boards have. The wheel holds a library for
each kind of CPU, among which llama.cpp chooses as it starts, and the makers' script that converts models.
"""

from __future__ import annotations

import base64
import hashlib
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from armbench.formats.converter import last_words
from armbench.machines.wheels import Installs
from armbench.runtimes.llama_cpp import compiler
from armbench.runtimes.llama_cpp.release import ARCHIVE, ARCHIVE_SHA256, GLIBC, LLAMA_VERSION, PACKAGE, WHEEL_VERSION
from armbench.support import cache, log, progress
from armbench.support.errors import UnsupportedError
from armbench.support.files import atomic_write, file_hash, writing_temporary_files

_TOOLS = ("ziglang==0.17.1", "cmake==4.5.2", "ninja==1.13.2")
_ON = ("BUILD_SHARED_LIBS", "GGML_BACKEND_DL", "CMAKE_BUILD_WITH_INSTALL_RPATH", "CMAKE_PLATFORM_NO_VERSIONED_SONAME")
_OFF = (
    *("GGML_NATIVE", "GGML_OPENMP", "GGML_CCACHE", "LLAMA_OPENSSL"),
    *("CMAKE_LINK_DEPENDS_USE_LINKER", "CMAKE_CXX_SCAN_FOR_MODULES"),  # Zig has neither
    *(f"LLAMA_BUILD_{part}" for part in ("COMMON", "TOOLS", "TESTS", "EXAMPLES", "SERVER", "APP")),
)
_SCRIPTS = ("LICENSE", "convert_hf_to_gguf.py", "conversion/**/*.py", "gguf-py/gguf/**/*.py")


def wheel_for(arch: str, with_kernels: bool = True) -> Path:
    """It is built once. One without kernels takes far less time, and serves to convert models."""
    name = f"{PACKAGE}-{WHEEL_VERSION}-py3-none-manylinux_{GLIBC.replace('.', '_')}_{arch}.whl"
    whole = cache.folder() / "builds" / name
    wheel = whole if with_kernels or whole.exists() else whole.parent / "to-convert" / name
    if not wheel.exists():
        with writing_temporary_files(), tempfile.TemporaryDirectory(prefix="armbench-") as scratch:
            source = fetch_source(Path(scratch))
            kernels = dict.fromkeys(("GGML_CPU", "GGML_CPU_ALL_VARIANTS"), "ON" if with_kernels else "OFF")
            pack(source, sorted(build(source, Path(scratch), arch, kernels).glob("*.so")), wheel)
    return wheel


def fetch_source(folder: Path) -> Path:
    archive = folder / "source.tar.gz"
    try:
        with progress.task("Fetching llama.cpp") as update:
            urllib.request.urlretrieve(ARCHIVE, archive, lambda blocks, size, total: update(blocks * size, total))
    except OSError as error:
        raise UnsupportedError(f"cannot fetch llama.cpp's source from {ARCHIVE}: {error}") from None
    if file_hash(archive) != ARCHIVE_SHA256:
        raise UnsupportedError(f"{ARCHIVE} is not the archive that armbench knows: it arrived damaged", "Try again")
    with tarfile.open(archive) as unpacking:
        unpacking.extraction_filter = lambda member, _: member  # its hash vouches for it
        unpacking.extractall(folder)
    return next(folder.glob("*/vendor/llama.cpp"))


def build(source: Path, scratch: Path, arch: str, settings: Mapping[str, str], targets: Sequence[str] = ()) -> Path:
    """Returns the folder of what was built. `settings` are CMake's, and go before the usual ones."""
    tools, folder, pip = scratch / "tools", scratch / "build", Installs(None, scratch, {}, {})
    if not pip.add([*_TOOLS, "--target", str(tools)]):
        raise UnsupportedError(f"pip could not get Zig, CMake and Ninja to build llama.cpp with: {pip.complaint}")
    ninja, every = tools / "bin/ninja", {**_usual_settings(tools / "ziglang/zig", arch), **settings}
    configure = [tools / "cmake/data/bin/cmake", "-S", source, "-B", folder, "-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja}"]
    with progress.task(f"Building llama.cpp for {arch}, just this once") as update:
        for command in [*configure, *(f"-D{name}={every[name]}" for name in every)], [ninja, "-C", folder, *targets]:
            for line in _lines_of(command, scratch):
                update(*map(int, step.groups()) if (step := re.match(r"\[(\d+)/(\d+)]", line)) else ())
    return folder / "bin"


def _usual_settings(zig: Path, arch: str) -> dict[str, str]:
    settings = dict.fromkeys(_ON, "ON") | dict.fromkeys(_OFF, "OFF")
    settings |= {"CMAKE_BUILD_TYPE": "Release", "CMAKE_SYSTEM_NAME": "Linux", "CMAKE_SYSTEM_PROCESSOR": arch}
    settings |= {"CMAKE_INSTALL_RPATH": "$ORIGIN", "CMAKE_SHARED_LINKER_FLAGS": "-s", "CMAKE_MODULE_LINKER_FLAGS": "-s"}
    for language, verb in ("C", "cc"), ("CXX", "c++"), ("ASM", "cc"):
        words = [sys.executable, "-IS", compiler.__file__, str(zig), verb, "-target", f"{arch}-linux-gnu.{GLIBC}"]
        settings |= {f"CMAKE_{language}_COMPILER": ";".join(words), f"CMAKE_{language}_FLAGS": "-g0"}
    return settings


def _lines_of(command: Sequence[object], scratch: Path) -> Iterator[str]:
    zig_caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(scratch / "zig"))
    environment, printed = os.environ | zig_caches | {"NINJA_STATUS": "[%f/%t] "}, ""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(list(map(str, command)), env=environment, errors="replace", **pipes) as process:  # type: ignore[call-overload]
        for line in process.stdout:
            log.note(line, "build")
            printed += line
            yield line
    if process.returncode:
        raise UnsupportedError(f"llama.cpp could not be built: {last_words(printed)}", "--verbose shows the whole log")


def pack(source: Path, libraries: Sequence[Path], wheel: Path) -> None:
    scripts = [path for pattern in _SCRIPTS for path in source.glob(pattern)]
    about, tag = f"{PACKAGE}-{WHEEL_VERSION}.dist-info", wheel.stem.split("-", 2)[2]
    files = {f"{PACKAGE}/{path.name}": path.read_bytes() for path in libraries}
    files |= {f"{PACKAGE}/{path.relative_to(source)}": path.read_bytes() for path in scripts}
    files[f"{PACKAGE}/__init__.py"] = f'VERSION = "{LLAMA_VERSION}"\n'.encode()
    files[f"{about}/METADATA"] = f"Metadata-Version: 2.1\nName: {PACKAGE}\nVersion: {WHEEL_VERSION}\n".encode()
    files[f"{about}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    record = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items()]
    files[f"{about}/RECORD"] = "".join([*record, f"{about}/RECORD,,\n"]).encode()
    with atomic_write(wheel) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
