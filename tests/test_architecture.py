"""What may import what, and what users may rely on."""

import ast
import inspect
import runpy
import subprocess
import sys
from dataclasses import fields

import msgspec
import pytest
from support import ROOT

import armbench
from armbench import frontend, xopenme
from armbench.commands.sweep import SweepReport
from armbench.commands.trace import TraceReport
from armbench.options import Options

# Each part may import only those in earlier rows.
LAYERS = [
    {"worker", "weights"},
    {"support"},
    {"options"},
    {"results"},
    {"graph", "xopenme"},
    {"formats"},
    {"frontend"},
    {"models"},
    {"loading"},
    {"machines"},
    {"runtimes"},
    {"datasets"},
    {"checking", "tasks"},
    {"measure"},
    {"views"},
    {"integrations", "training"},
    {"commands"},
    {"cli"},
    {"__init__", "__main__"},
]
EXCEPTIONS = {
    ("frontend/stream.py", "measure"),
    ("options/__init__.py", "results"),
    ("options/__init__.py", "runtimes"),
    ("loading/models.py", "datasets"),
    ("graph/inputs.py", "formats"),
    ("views/summary.py", "commands"),
    ("views/screens.py", "commands"),
    ("checking/expectation.py", "measure"),
    ("machines/machine.py", "runtimes"),
    ("runtimes/instance.py", "measure"),
    ("runtimes/opencl/artifact.py", "measure"),
    ("integrations/ck/program.py", "cli"),
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_flow_one_way():
    rank = {part: row for row, parts in enumerate(LAYERS) for part in parts}
    against_the_flow = set()
    for path in (ROOT / "armbench").rglob("*.py"):
        file = path.relative_to(ROOT / "armbench")
        own = file.parts[0].removesuffix(".py")
        for name in imports_of(path):
            part = [*name.split("."), ""][1]
            if name.startswith("armbench.") and part not in (own, "__version__") and rank[part] >= rank[own]:
                against_the_flow.add((str(file), part))
    assert against_the_flow == EXCEPTIONS


def test_the_worker_needs_nothing_of_armbench_and_parses_as_python_38():
    for path in (ROOT / "armbench" / "worker").rglob("*.py"):
        ast.parse(path.read_text(), feature_version=(3, 8))
        assert not [name for name in imports_of(path) if name.startswith("armbench")], path


@pytest.mark.parametrize("arguments", [["--help"], ["run", "lenet", "--once"]])
def test_a_warm_run_imports_nothing_heavy(arguments):
    armbench.run("lenet", once=True)
    command = [sys.executable, "-X", "importtime", "-m", "armbench", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    assert not imported & {
        "onnx",
        "onnxruntime",
        "ai_edge_litert",
        "PIL",
        "jax",
        "lark",
        "plotly",
        "pyopencl",
        "google",
    }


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
    for name, command in runpy.run_path(str(ROOT / "tools" / "write_options_page.py"))["all_commands"]():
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


def test_the_public_surface_is_as_pinned():
    """Add a line for what you add. A released line may gain words at its end, and is never removed."""
    assert list(public_surface()) == (ROOT / "tests" / "public_surface.txt").read_text().splitlines()
