"""What may import what, and who may know of a runtime."""

import ast
import collections
import graphlib
import re
import subprocess
import sys

import pytest
from support import ROOT

import armbench
from armbench.runtimes.registry import BUILT_IN, folder_of

# Each folder may import only those in later rows.
LAYERS = [
    {"__init__", "__main__"},
    {"cli"},
    {"commands"},
    {"integrations", "training"},
    {"views"},
    {"reporting"},
    {"measure"},
    {"ranking"},
    {"quantising"},
    {"checking", "tasks"},
    {"datasets"},
    {"runtimes", "workloads"},
    {"machines"},
    {"loading"},
    {"models"},
    {"frontend"},
    {"formats"},
    {"graph", "xopenme"},
    {"results", "language"},
    {"options"},
    {"pipeline"},
    {"support"},
    {"worker", "weights"},
]
ON_BOARD = r"^armbench\.worker\.|\.adapter|\.loop$|\.infer$"
FINALIZE = ("armbench.frontend.stream", "armbench.measure.session")  # Stream.finalize has to start a worker


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(parts if parts[0] == "armbench" else ("armbench", *parts))


PATHS = [*(ROOT / "armbench").rglob("*.py"), *(ROOT / "models").glob("*.py")]
TREES = {module_name(path): ast.parse(path.read_text()) for path in PATHS}


def imports_in(node, module):
    """Every name that is imported, late or only for the type checker too."""
    for inner in ast.walk(node):
        if isinstance(inner, ast.Import):
            yield from (alias.name for alias in inner.names)
        elif isinstance(inner, ast.ImportFrom):
            base = module.split(".")[: -inner.level] if inner.level else []
            yield from (".".join(filter(None, [*base, inner.module, alias.name])) for alias in inner.names)


def defining_module(name):
    while name and not TREES.keys() & {name, f"{name}.__init__"}:
        name = name.rpartition(".")[0]
    return name if name in TREES or not name else f"{name}.__init__"


def dependencies(module):
    """`armbench` itself only holds the version and, late, the names of `commands`."""
    names = [name for name in imports_in(TREES[module], module) if name != "armbench.__version__"]
    names = ["armbench.commands" if name == "armbench" else name for name in names]
    return {defining_module(name) for name in names if name.startswith("armbench.")} - {module}


def test_imports_point_down():
    row = {folder: number for number, folders in enumerate(LAYERS) for folder in folders}
    upward = set()
    for module in TREES:
        for imported in dependencies(module):
            own, other = module.split(".")[1], imported.split(".")[1]
            if other != own and row[other] <= row[own]:
                upward.add((module, imported))
    assert upward == {FINALIZE}


def test_no_modules_import_each_other_in_a_circle():
    needs = {module: dependencies(module) for module in TREES}
    needs[FINALIZE[0]].remove(FINALIZE[1])
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) == len(TREES)


def test_no_folder_is_a_flat_heap():
    sizes = collections.Counter(path.parent.relative_to(ROOT) for path in PATHS)
    assert {folder: count for folder, count in sizes.items() if count >= 20} == {}


def names_of_runtimes(tree):
    return [node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node.value in BUILT_IN]


def test_only_its_own_folder_names_or_imports_a_runtime():
    """The registry lists them, and ONNX's tools are in a package that has a runtime's name. Neither tests a name."""
    for module, tree in TREES.items():
        own = module.split(".")[2] if module.startswith("armbench.runtimes.") else None
        if module == "armbench.runtimes.registry" or module.startswith("armbench.formats.onnx."):
            tests = [node for node in ast.walk(tree) if isinstance(node, ast.Compare | ast.Match | ast.Subscript)]
            assert not [name for node in tests for name in names_of_runtimes(node)], module
        else:
            assert {folder_of(node.value) for node in names_of_runtimes(tree)} <= {own}, module
        folders = {name.split(".")[2] for name in dependencies(module) if name.startswith("armbench.runtimes.")}
        assert folders & set(map(folder_of, BUILT_IN)) <= {own}, module


@pytest.mark.parametrize("module", [name for name in TREES if re.search(ON_BOARD, name)])
def test_what_runs_on_the_board_needs_only_the_worker_and_parses_as_python_38(module):
    tree = ast.parse(ast.unparse(TREES[module]), feature_version=(3, 8))
    running = [node for node in tree.body if not (isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test))]
    own = ("armbench.worker", module.partition(".adapter")[0] + ".adapter")
    is_sent_the_pipeline = module.startswith(("armbench.integrations.", "armbench.workloads."))
    own += ("armbench.pipeline",) if is_sent_the_pipeline else ()
    names = [name for node in running for name in imports_in(node, module) if re.match(r"armbench\b", name)]
    assert [name for name in names if not name.startswith(own)] == []


@pytest.mark.parametrize("module", [name for name in TREES if name.startswith("armbench.pipeline")])
def test_the_pipeline_needs_nothing_that_a_bundle_lacks(module):
    names = {name.removeprefix("armbench.") for name in imports_in(TREES[module], module)}
    others = {name for name in names if name.partition(".")[0] not in sys.stdlib_module_names}
    assert {name for name in others if not name.startswith(("pipeline", "support.errors", "numpy", "PIL"))} == set()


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
        "pyopencl",
        "google",
    }
