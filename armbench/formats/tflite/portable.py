"""litert-quantizer's files, in the form that older readers take too: Arm NN, and the first tflite-runtimes."""

from __future__ import annotations

import struct
from typing import BinaryIO

from armbench.formats.tflite.file import ALIGNMENT, field_position, packed, schema

_BUFFER_DATA = 0  # the field's number in the schema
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
            values[index], model.buffers[index] = data, schema.BufferT(data=[0])

    # The builder would not align the values, so they follow the structure, and each stub is pointed at its own.
    structure = packed(model)
    root = schema.Model.GetRootAs(structure)
    file.write(structure)
    for index, data in values.items():
        file.write(bytes(-(file.tell() + 4) % ALIGNMENT))
        pointer = field_position(root.Buffers(index), _BUFFER_DATA)
        struct.pack_into("<I", structure, pointer, file.tell() - pointer)
        file.write(struct.pack("<I", len(data)))
        file.write(data)
    file.write(bytes(ALIGNMENT))  # XNNPACK reads a little past the end of an array
    file.seek(0)
    file.write(structure)
