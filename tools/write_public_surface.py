"""Write tests/public_surface.txt from the code. It refuses to lose anything that the file already holds."""

import inspect
import runpy
import sys
from dataclasses import fields
from pathlib import Path

import msgspec

import armbench
from armbench import frontend, xopenme
from armbench.options import Options
from armbench.results.reports import SweepReport, TraceReport
from armbench.runtimes.runtime import Runtime
from armbench.worker.adapter import Adapter, Event, Facts, Settings

TOOLS = Path(__file__).resolve().parent
PINNED = TOOLS.parent / "tests" / "public_surface.txt"


def json_keys(kind, path):
    info = msgspec.inspect.type_info(kind) if isinstance(kind, type) else kind
    for inner in getattr(info, "types", None) or [getattr(info, "item_type", None)]:
        yield from json_keys(inner, path) if inner else ()
    if getattr(info, "cls", None) is armbench.Result and path != "result":
        return
    for field in getattr(info, "fields", ()):
        yield f"json {path}.{field.name}"
        yield from json_keys(field.type, f"{path}.{field.name}")


def public_surface():
    for name, command in runpy.run_path(str(TOOLS / "write_options_page.py"))["all_commands"]():
        flags = (flag for option in command.params for flag in (*option.opts, *option.secondary_opts) if flag[0] == "-")
        yield f"command {name} {' '.join(sorted(flags))}"
    yield from (f"keyword {option.name}" for option in fields(Options))
    for module in (armbench, frontend, xopenme):
        for name in module.__all__:
            value = getattr(module, name)
            plain = inspect.isfunction(value) or (inspect.isclass(value) and inspect.isfunction(value.__init__))
            members = getattr(value, "__members__", None)
            arguments = members or (inspect.signature(value).parameters if plain else ())
            yield f"python {module.__name__}.{name} {' '.join(arguments)}".rstrip()
    for path, kind in {"result": armbench.Result, "sweep": SweepReport, "trace": TraceReport}.items():
        yield from json_keys(kind, path)
    for seam in (Runtime, Adapter, Settings, Facts, Event):
        members = {name for name in (*vars(seam), *seam.__annotations__) if not name.startswith("_")}
        yield f"python {seam.__module__}.{seam.__name__} {' '.join(sorted(members))}"


def lost(pinned, current):
    """The pinned lines that no current line still says all of."""
    now = {tuple(line.split()[:2]): set(line.split()) for line in current}
    return [line for line in pinned if not set(line.split()) <= now.get(tuple(line.split()[:2]), set())]


if __name__ == "__main__":
    lines = list(public_surface())
    if gone := lost(PINNED.read_text().splitlines(), lines):
        sys.exit("\n".join(["This would take away from the public surface:", *gone]))
    PINNED.write_text("\n".join(lines) + "\n")
