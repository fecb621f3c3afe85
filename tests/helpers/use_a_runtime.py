"""use_a_runtime.py RUNTIME MODEL OPTIONS: run each type, export, and list the converters that ran."""

import json
import sys
from pathlib import Path

import armbench
from armbench.formats.converter import Converter
from armbench.formats.from_onnx import FromOnnx
from armbench.runtimes import registry

name, model, options = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
runtime, converters, run = registry.named(name), [], Converter.run


def noted_run(converter, *arguments, **keywords):
    converters.append(converter.name)
    return run(converter, *arguments, **keywords)


Converter.run = noted_run
ways = [{"type": type} for type in runtime.types]
ways += [{"type": "int8", "quantiser": "vendor"}] if "int8" in runtime.types else []
for way in ways:
    result = armbench.run(model, runtime=name, threads=1, once=True, **way, **options)
    assert result.status == "ok", result.error
if isinstance(runtime.own_format, FromOnnx):
    armbench.export(model, f"exported{runtime.own_format.suffixes[0]}")
Path("converters.txt").write_text(" ".join(converters))
