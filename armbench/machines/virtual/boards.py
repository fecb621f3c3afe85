"""The virtual boards that there are, and where each is kept."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from armbench.results.meters import VIRTUAL_PREFIX
from armbench.support import cache
from armbench.support.errors import UsageError

RELEASES = ("bookworm", "trixie")  # of Debian; the first is the default
_FOLDER = "virtual-boards-1"  # a new layout, or a new way of talking to the plugin, takes a new number


class Architecture(NamedTuple):
    """Its names in Debian and in qemu."""

    debian: str
    qemu: str


class Core(NamedTuple):
    """`name` is qemu's. The rest is what the kernel says of it in /proc/cpuinfo."""

    name: str
    architecture: Architecture
    part: str
    variant: int
    revision: int
    features: str


ARM64, ARMHF = Architecture("arm64", "aarch64"), Architecture("armhf", "arm")
_V7 = "half thumb fastmult vfp edsp neon vfpv3 tls vfpv4 idiva idivt vfpd32 lpae"
_V8 = "fp asimd aes pmull sha1 sha2 crc32 cpuid"
_V8_2 = "fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp"
CORES = {
    "pi3": Core("cortex-a53", ARM64, "0xd03", 0, 4, _V8),
    "pi4": Core("cortex-a72", ARM64, "0xd08", 0, 3, _V8),
    "pi5": Core("cortex-a76", ARM64, "0xd0b", 4, 1, _V8_2),
    "pi32": Core("cortex-a7", ARMHF, "0xc07", 0, 5, _V7),
}


@dataclass(frozen=True)
class Board:
    """A core, and a release of Debian to run on it."""

    host: str
    core: Core
    release: str

    @property
    def folder(self) -> Path:
        """What is the board's own: its launcher, and the files in which it differs from its system."""
        return home() / f"{self.core.name}-{self.release}"

    @property
    def system(self) -> Path:
        """Debian and the wheels, which all boards of one architecture and release share."""
        return home() / f"debian-{self.release}-{self.core.architecture.debian}"

    @property
    def launcher(self) -> Path:
        return self.folder / "python"

    @property
    def is_set_up(self) -> bool:
        return self.launcher.exists() and self.system.exists()


def home() -> Path:
    """A launcher holds its own path, which must outlast any link that it was reached by."""
    return (cache.folder() / _FOLDER).resolve()


def is_virtual(host: str | None) -> bool:
    return bool(host and host.startswith(VIRTUAL_PREFIX))


def board_named(host: str) -> Board:
    name, dash, release = host.removeprefix(VIRTUAL_PREFIX).partition("-")
    if name not in CORES or (dash and release not in RELEASES):
        known = ", ".join(VIRTUAL_PREFIX + name for name in CORES)
        raise UsageError(f"there is no virtual board {host}", f"There are {known}; add -{RELEASES[1]} for Debian 13")
    return Board(host, CORES[name], release or RELEASES[0])
