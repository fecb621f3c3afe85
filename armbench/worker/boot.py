"""The first code that a worker runs: it makes the other modules importable from the sources that came with it.

Even a Python that is too old must be able to parse this file, to say so.
"""

import importlib.machinery
import os
import sys
import types

SOURCES = {}  # type: dict[str, str]


class Importer:
    """A package whose own source was not sent is empty, so an adapter never drags in the code around it."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        is_package = any(other.startswith(name + ".") for other in SOURCES)
        if name not in SOURCES and not is_package:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        exec(compile(self.get_source(module.__name__), module.__name__, "exec"), module.__dict__)

    def get_source(self, name: str) -> str:
        """Tracebacks read their lines through this."""
        return SOURCES.get(name, "")


def main() -> None:
    if sys.version_info < (3, 8):  # noqa: UP036
        sys.exit("the worker needs Python 3.8 or newer, not " + sys.version.split()[0])
    sys.path[:] = filter(None, sys.path)  # a user's onnx.py in the working folder is not a runtime
    sys.meta_path.insert(0, Importer())  # type: ignore[arg-type]
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's idle threads would spin beside the runtime's
    importlib.import_module("armbench.worker.telemetry").switch_off()
    importlib.import_module("armbench.worker.server").serve(SOURCES)
