"""litert-quantizer's files, in the form that older readers take too: Arm NN, and the first tflite-runtimes."""

from __future__ import annotations

from typing import BinaryIO

from armbench.formats.tflite.file import schema, write_aligned

_LARGEST_DEPRECATED_CODE = 127


def write_portable(content: bytes | bytearray, file: BinaryIO) -> None:
    """The tool puts large buffers outside the flatbuffer, and gives the operators that it adds only the newer code."""
    model = schema.ModelT.InitFromPackedBuf(content)
    for code in model.operatorCodes:
        code.builtinCode = max(code.builtinCode, code.deprecatedBuiltinCode)
        code.deprecatedBuiltinCode = min(code.builtinCode, _LARGEST_DEPRECATED_CODE)
    values = {}
    for index, buffer in enumerate(model.buffers):
        data = memoryview(content)[buffer.offset : buffer.offset + buffer.size] if buffer.size else buffer.data
        if data is not None and len(data):
            values[index] = len(data), [data]
    write_aligned(file, model, values)
