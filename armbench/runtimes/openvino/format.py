"""OpenVINO's IR: an .xml file of layers, and a .bin file of weights."""

from __future__ import annotations

import math
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from armbench.formats import own_files
from armbench.formats.converter import Converter
from armbench.formats.converting import layer_of
from armbench.formats.format import Precision, Step
from armbench.formats.from_onnx import SOURCE, FromOnnx, as_onnx, run_converter
from armbench.formats.onnx import ONNX
from armbench.graph.model import Hints, Model, ModelFile
from armbench.options import ModelOptions
from armbench.results.identity import Part
from armbench.support.errors import UnsupportedError, UsageError
from armbench.support.files import reading

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_DTYPES = {"boolean": "bool", **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)}}
_DTYPES |= {f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)}
_SAVE = f"""
import sys
sys.modules["openvino_telemetry"] = None
import openvino
openvino.save_model(openvino.Core().read_model("{SOURCE}"), "model.xml", compress_to_fp16=sys.argv[1] == "f16")
"""


class Ir(FromOnnx):
    """Only `export` makes one. A run gives OpenVINO the ONNX file, so this machine needs no converter."""

    name = "openvino"
    suffixes = (".xml",)
    model_options = own_files.MODEL_OPTIONS
    converter = Converter("openvino", ("openvino",), "pip install --no-deps openvino", with_dependencies=False)

    def open(self, path: Path, options: ModelOptions) -> Model:
        layers = _layers(path)
        kinds = {layer.get("type") for layer in layers}
        try:
            inputs = dict(_input(layer, path) for layer in layers if layer.get("type") == "Parameter")
            constants = [_data(layer) for layer in layers if layer.get("type") == "Const"]
            parameters = sum(math.prod(n or 0 for n in _dims(constant["shape"]) or ()) for constant in constants)
        except KeyError:
            raise UsageError(f"cannot read {path}: it is damaged, or older than version 10 of the IR") from None
        file = ModelFile(
            self.name,
            (path, own_files.beside(path, ".bin")),
            type="int8" if "FakeQuantize" in kinds else "f32",
            parameters=parameters,
            random=not kinds.isdisjoint({"RandomUniform", "Multinomial"}),
            stateful="ReadValue" in kinds,
        )
        # The arithmetic is a setting, so a file with f16 weights can be run either way.
        has_half_weights = any(constant.get("element_type") == "f16" for constant in constants)
        return own_files.open_own_file(file, inputs, options, Hints(type="f16" if has_half_weights else None))

    def make(self, model: Model, precision: Precision, path: Path) -> list[Path]:
        if model.file and model.file.format == self.name:
            raise UnsupportedError(f"{model.file.paths[0]} cannot be made {precision.type}", "Start from its ONNX file")
        files = {"model.xml": path.with_suffix(".xml"), "model.bin": path.with_suffix(".bin")}
        with as_onnx(model, path.parent, onnx_precision(precision)) as inputs:
            run_converter(self.converter, model, [sys.executable, "-c", _SAVE, precision.type], inputs, files)
        return list(files.values())

    def shaped_by(self, model: Model, precision: Precision) -> Part:
        return super().shaped_by(model, precision) | {"onnx": ONNX.shaped_by(model, onnx_precision(precision))}

    def steps(self, path: Path) -> list[Step]:
        named = [(layer.get("name", ""), layer.get("type", "")) for layer in _layers(path)]
        return [Step(layer_of(name), kind, (name,)) for name, kind in named if kind != "Const"]


def onnx_precision(precision: Precision) -> Precision:
    """f16 is a setting. On Arm, int8 layers with zero points may run in f16, and then fail on a core that lacks it.

    On x86, OpenVINO rounds a concatenation of signed values to 16 levels.
    """
    if precision.type == "int8":
        return replace(precision, symmetric=precision.for_arm, unsigned=not precision.for_arm)
    return replace(precision, type="f32") if precision.type == "f16" else precision


def _layers(path: Path) -> list[Element]:
    from xml.etree import ElementTree

    try:
        with reading(path):
            net = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError) as error:  # the second is for an unknown encoding
        raise UsageError(f"cannot read {path}: it is not well-formed XML ({error})") from None
    if net.tag != "net":
        raise UsageError(f"cannot read {path}: it is XML, but not an OpenVINO model")
    return net.findall("layers/layer")


def _data(layer: Element) -> dict[str, str]:
    return next((data.attrib for data in layer.findall("data")), {})


def _input(layer: Element, path: Path) -> tuple[str, own_files.Declared]:
    """Programs know it by its tensor's name, where it has one."""
    data = _data(layer)
    names = [name for port in layer.findall("output/port") for name in port.get("names", "").split(",") if name]
    name = layer.attrib["name"] if layer.attrib["name"] in names or not names else names[0]
    if (kind := data["element_type"]) not in _DTYPES:
        raise UnsupportedError(f"{path} cannot be fed: its input '{name}' is {kind}, a type that NumPy lacks")
    return name, own_files.Declared(_dims(data["shape"]), _DTYPES[kind])


def _dims(shape: str) -> list[int | None] | None:
    """A free dimension is ?, -1 or a range such as 1..8."""
    if shape == "...":
        return None
    return [int(dim) if dim.strip().isdecimal() else None for dim in shape.split(",") if dim]


IR = Ir()
