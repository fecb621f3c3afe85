"""int8 TFLite files, made from float ones by litert-quantizer.

It pins an older LiteRT, which is not to be the one that is timed. So only `quantiser`, a child process, imports it.
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import msgspec

from armbench.formats import npy
from armbench.formats.converter import Converter
from armbench.formats.tflite.scheme import Int8Scheme
from armbench.graph.reference import Arrays

QUANTISER = Converter("litert-quantizer", ("litert-quantizer",), "armbench setup --runtime litert")
FLOATS, QUANTISED = "floats.tflite", "quantised.tflite"


class Order(msgspec.Struct):
    """What the child is to make. With no `scheme`, that is dynamic int8."""

    signature: str | None
    kept: set[str]
    scheme: Int8Scheme | None = None
    samples: list[str] = []


def write_int8(
    floats: Path, signature: str | None, path: Path, samples: Iterable[Arrays], kept: set[str], scheme: Int8Scheme
) -> None:
    """`samples` are in the file's layout. A file that has no `signature` gains one."""
    _quantise(floats, path, Order(signature, kept, scheme), samples)


def write_int8_dynamic(floats: Path, signature: str | None, path: Path, kept: set[str]) -> None:
    _quantise(floats, path, Order(signature, kept), ())


def _quantise(floats: Path, path: Path, order: Order, samples: Iterable[Arrays]) -> None:
    QUANTISER.require()
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        folder = Path(scratch).absolute()
        for number, arrays in enumerate(samples):
            order.samples.append(str(folder / f"{number}.npz"))
            npy.write_arrays(arrays, order.samples[-1])
        (folder / "order.json").write_bytes(msgspec.json.encode(order))
        command = [sys.executable, "-m", "armbench.formats.tflite.quantiser", str(folder / "order.json")]
        task = f"make the model {'int8' if order.scheme else 'int8-dynamic'}"
        QUANTISER.run(command, {FLOATS: floats}, {QUANTISED: path}, task)
