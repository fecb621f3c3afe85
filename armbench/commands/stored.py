"""Find and read results: armbench's own, CK's timer files and LoadGen's summaries."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec

from armbench.integrations.ck.timers import from_ck_timer
from armbench.integrations.mlperf.summary import from_loadgen_summary
from armbench.options import DEFAULT_FOLDER
from armbench.reporting.summary import moment
from armbench.results.migration import decode_result, with_measurements
from armbench.results.record import Result
from armbench.support.errors import UsageError
from armbench.support.files import PathLike, read_text, reading
from armbench.support.log import takes_verbose

MAX_FILE_BYTES = 64_000_000


class _Version(msgspec.Struct):
    schema: int | None = None


@takes_verbose
def load_results(*paths: PathLike) -> list[Result]:
    """The results in these files and folders, or in the store, oldest first. A damaged file only gives a warning."""
    skipped: list[str] = []
    results = [result for _, result in read_results(sources_of(paths), skipped.append)]
    for message in skipped:
        warnings.warn(message, stacklevel=4)  # past this function's two wrappers
    return sorted(results, key=lambda result: moment(result.date))


def sources_of(paths: Iterable[PathLike], store: PathLike | None = None) -> list[Path]:
    """The paths that were named, else the store."""
    named = [_path(path) for path in paths]
    if not named and not os.path.exists(store or DEFAULT_FOLDER):
        raise UsageError(f"there are no results in {store or DEFAULT_FOLDER} yet: `armbench run MODEL` makes one")
    return [*named, Path(store)] if store else named or [Path(DEFAULT_FOLDER)]


def _path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"stored results are named by files or folders, not by {type(value).__name__}")
    return Path(value)


def read_result(path: PathLike) -> Result:
    path = Path(path)
    with reading(path):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UsageError(f"cannot read {path}: at over {MAX_FILE_BYTES // 10**6} MB, it is too large for a result")
    text = read_text(path)
    try:
        if not text.strip():
            raise ValueError("it is empty")
        if path.suffix.lower() != ".json" and not text.lstrip().startswith("{"):
            return with_measurements(from_loadgen_summary(text, path))
        if msgspec.json.decode(text, type=_Version).schema is None:
            return with_measurements(from_ck_timer(text, path))
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise UsageError(f"cannot read {path}: {error}") from None
    return decode_result(text, path)


def read_results(paths: Iterable[PathLike], skip: Callable[[str], None]) -> Iterator[tuple[Path, Result]]:
    """Each result in these files and folders, once however often it was copied. `skip` hears of damaged files."""
    seen = set()
    for path in (file for given in paths for file in _files(Path(given), skip)):
        try:
            result = read_result(path)
        except UsageError as error:
            skip(str(error))
            continue
        identity = (result.id, result.date) if result.id else os.path.realpath(path)
        if identity not in seen:
            seen.add(identity)
            yield path, result


def json_schema() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Result)}
    return msgspec.json.format(msgspec.json.encode(schema), indent=2).decode() + "\n"


def _files(path: Path, skip: Callable[[str], None]) -> Iterator[Path]:
    with reading(path):
        path.stat()
    if not path.is_dir():
        yield path
        return
    for folder, inner, names in os.walk(path, onerror=lambda e: skip(f"cannot read {e.filename}: {e.strerror}")):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if _may_be_result(name.lower()))


def _may_be_result(name: str) -> bool:
    if "mlperf_log_" in name:
        return "summary" in name and not name.startswith(".")
    return name.endswith(".json") and not name.startswith(".")
