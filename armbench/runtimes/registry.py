"""The runtimes that there are: the folders here, and those that other packages add by an entry point."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Iterator
from dataclasses import replace

from armbench.formats.format import Format
from armbench.options import Options, flag
from armbench.runtimes.runtime import Runtime
from armbench.support.errors import UsageError

BUILT_IN = (
    "litert",
    "onnxruntime",
    "armnn",
    "opencl",
    "openvino",
    "ncnn",
    "mnn",
    "executorch",
)  # in order of preference
ENTRY_POINTS = "armbench.runtimes"


def runtimes() -> Iterator[Runtime]:
    """Looking through other packages is slow, and happens only if the caller reads on that far."""
    yield from built_in()
    yield from _added()


def built_in() -> list[Runtime]:
    return [importlib.import_module(f"armbench.runtimes.{name}").RUNTIME for name in BUILT_IN]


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


@functools.cache
def _added() -> list[Runtime]:
    """One that does not load is left out, so that it cannot stop the others."""
    from importlib.metadata import entry_points

    added = {}
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            runtime = entry.load()
            if not isinstance(runtime, Runtime) or runtime.name in BUILT_IN:
                raise TypeError("it must be an instance of Runtime, with a name of its own")
            added[runtime.name] = runtime
        except Exception as error:  # another package's code
            print(f"armbench: the runtime at {entry.value} does not load: {error}", file=sys.stderr)
    return [added[name] for name in sorted(added)]
