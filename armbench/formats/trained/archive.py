"""The container of models and checkpoints: a zip of one versioned JSON header, then .npy arrays."""

from __future__ import annotations

import hashlib
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from tokenize import TokenError
from typing import Any

import numpy as np

from armbench.support.errors import UsageError
from armbench.support.files import PathLike, atomic_write, reading
from armbench.support.versioned import Versioned

VERSION = 1
_FIRST_NAME_AT = 30  # the length of a zip member's fixed header


@dataclass(frozen=True)
class Archive:
    """`kind` is "model" or "checkpoint"."""

    path: PathLike
    kind: str

    @property
    def _header_name(self) -> str:
        return f"armbench-{self.kind}.json"

    def exists(self) -> bool:
        """Judged by the first bytes, so that a truncated file is still known for what it is."""
        name = self._header_name.encode()
        try:
            with open(self.path, "rb") as file:
                return file.read(_FIRST_NAME_AT + len(name))[_FIRST_NAME_AT:] == name
        except OSError:
            return False

    def write(self, header: Mapping[str, Any], arrays: Mapping[str, Callable[[], np.ndarray]]) -> None:
        with atomic_write(self.path) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(self._header_name), json.dumps({"version": VERSION, **header}))
            for name, load in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, np.ascontiguousarray(load(), np.float32))

    def header(self) -> dict[str, Any]:
        with self.understanding(), zipfile.ZipFile(self.path) as archive:
            header = json.loads(archive.read(self._header_name))  # it may hold Infinity, which strict JSON lacks
            Versioned(f"a saved {self.kind}", dict, VERSION).refuse_if_newer(header["version"], self.path)
            return header

    def array(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        with self.understanding(), zipfile.ZipFile(self.path) as archive, archive.open(f"{name}.npy") as member:
            return np.asarray(np.lib.format.read_array(member), np.float32).reshape(shape)

    def fingerprint(self, name: str) -> str:
        with self.understanding(), zipfile.ZipFile(self.path) as archive:
            return hashlib.sha256(archive.read(f"{name}.npy")).hexdigest()

    @contextmanager
    def understanding(self) -> Iterator[None]:
        """Turn any sign of damage into a message that names the file."""
        with reading(self.path):
            try:
                yield
            except (
                AttributeError,
                LookupError,
                TypeError,
                ValueError,
                EOFError,
                TokenError,
                zipfile.BadZipFile,
                zlib.error,
            ) as error:
                if isinstance(error, UsageError) and str(self.path) in str(error):
                    raise
                problem = f"it is damaged, or is not a {self.kind} that `armbench train` saved ({error})"
                raise UsageError(f"cannot read {self.path}: {problem}") from None
