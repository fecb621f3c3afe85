"""The runtimes that there are: the folders here, and those that other packages add by an entry point."""

from __future__ import annotations

import importlib
import re
from collections.abc import Iterator
from dataclasses import replace

from armbench.formats.format import Format
from armbench.graph.model import Model
from armbench.options import Options, flag
from armbench.runtimes.runtime import Runtime
from armbench.support.errors import UsageError
from armbench.support.plugins import added_by_packages

BUILT_IN = (
    "litert",
    "onnxruntime",
    "armnn",
    "opencl",
    "openvino",
    "ncnn",
    "mnn",
    "executorch",
    "llama.cpp",
    "onnxruntime-genai",
)  # in order of preference
ENTRY_POINTS = "armbench.runtimes"


def runtimes() -> Iterator[Runtime]:
    """Looking through other packages is slow, and happens only if the caller reads on that far."""
    yield from built_in()
    yield from added_by_packages(ENTRY_POINTS, _is_another_runtime).values()


def runtimes_for(model: Model) -> Iterator[Runtime]:
    """Those of its kind: for language models, or for all others."""
    return (runtime for runtime in runtimes() if runtime.for_language == bool(model.language))


def built_in() -> list[Runtime]:
    return [importlib.import_module(f"armbench.runtimes.{folder_of(name)}").RUNTIME for name in BUILT_IN]


def folder_of(name: str) -> str:
    return re.sub(r"\W", "_", name)


def own_formats() -> Iterator[Format]:
    """Those that a MODEL may have, besides the ones in formats/."""
    return (runtime.own_format for runtime in runtimes() if runtime.own_format)


def find(name: str) -> Runtime | None:
    return next((runtime for runtime in runtimes() if name in (runtime.name, *runtime.aliases)), None)


def named(name: str) -> Runtime:
    if runtime := find(name):
        return runtime
    raise _not_one_of("runtime", [runtime.name for runtime in runtimes()], name)


def checked(options: Options) -> Options:
    """Options know no runtime. This refuses an unknown runtime or target, and spells the runtime's name in full."""
    if options.target and not any(options.target in runtime.targets for runtime in runtimes()):
        raise _not_one_of("target", targets_of(list(runtimes())), options.target)
    return replace(options, runtime=named(options.runtime).name) if options.runtime else options


def targets_of(some: list[Runtime]) -> list[str]:
    return list(dict.fromkeys(target for runtime in some for target in runtime.targets))


def _not_one_of(option: str, choices: list[str], given: str) -> UsageError:
    return UsageError(f"{flag(option)} must be one of {', '.join(choices)}, not '{given}'")


def _is_another_runtime(value: object) -> bool:
    return isinstance(value, Runtime) and value.name not in BUILT_IN
