"""The first code that a worker runs: it makes the other modules importable from the sources that came with it.

Even a Python that is too old must be able to parse this file, to say so.
"""

import importlib.machinery
import os
import sys
import types

PACKAGE = "armbench_worker"
SOURCES = {}  # type: dict[str, str]


class Importer:
    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name not in SOURCES:
            return None
        is_package = any(other.startswith(name + ".") for other in SOURCES)
        return importlib.machinery.ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        exec(compile(SOURCES[module.__name__], module.__name__, "exec"), module.__dict__)


def main() -> None:
    if sys.version_info < (3, 8):  # noqa: UP036
        sys.exit("the worker needs Python 3.8 or newer, not " + sys.version.split()[0])
    sys.path[:] = filter(None, sys.path)  # a user's onnx.py in the working folder is not a runtime
    sys.meta_path.insert(0, Importer())  # type: ignore[arg-type]
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's idle threads would spin beside the runtime's
    importlib.import_module(PACKAGE + ".telemetry").switch_off()
    importlib.import_module(PACKAGE + ".server").serve()
