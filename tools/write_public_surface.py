"""Write tests/public_surface.txt from the code. It refuses to lose a name that CHANGELOG.md does not mention."""

import inspect
import re
import runpy
import sys
from dataclasses import fields
from pathlib import Path

import msgspec

import armbench
from armbench import frontend, xopenme
from armbench.options import Options
from armbench.results.quantities import Quantity
from armbench.results.reports import SweepReport, TraceReport
from armbench.runtimes.runtime import Runtime
from armbench.worker.adapter import Adapter, Event, Facts, Settings
from armbench.workloads.workload import Workload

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
    for seam in (Runtime, Adapter, Settings, Facts, Event, Workload, Quantity):
        members = {name for name in (*vars(seam), *seam.__annotations__) if not name.startswith("_")}
        yield f"python {seam.__module__}.{seam.__name__} {' '.join(sorted(members))}"


def lost(pinned, current):
    """The pinned words that the current line of the same name no longer has. A JSON key goes by its whole path."""
    now = {tuple(line.split()[:2]): set(line.split()) for line in current}
    return [word for words in map(str.split, pinned) for word in words[1:] if word not in now.get(tuple(words[:2]), ())]


def is_in_changelog(name):
    """In backquotes in the first column under Removed, by itself or as part of a record that is named there."""
    changelog = (TOOLS.parent / "CHANGELOG.md").read_text()
    changelog = "".join(re.findall(r"^### Removed\n(.*?)(?=^#|\Z)", changelog, re.M | re.S))
    mentioned = re.findall(r"`([^`]*)`", " ".join(re.findall(r"^\| (.*?) \|", changelog, re.M)))
    return any(f".{mention}." in f".{name}." for mention in mentioned)


if __name__ == "__main__":
    lines = list(public_surface())
    if gone := [name for name in lost(PINNED.read_text().splitlines(), lines) if not is_in_changelog(name)]:
        sys.exit("\n".join(["Give an upgrade step in CHANGELOG.md for each of these, or keep it:", *gone]))
    PINNED.write_text("\n".join(lines) + "\n")
