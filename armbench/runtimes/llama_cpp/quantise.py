"""The child process that quantises: `python quantise.py LIBRARY SOURCE TARGET TYPE`, with the type as its number."""

import ctypes
import os
import sys


class _Parameters(ctypes.Structure):
    _fields_ = (("threads", ctypes.c_int32), ("type", ctypes.c_int32), ("others", ctypes.c_uint64 * 63))


def main(library: str, source: str, target: str, type: str) -> int:
    llama = ctypes.CDLL(library)
    llama.llama_model_quantize_default_params.restype = _Parameters
    parameters = llama.llama_model_quantize_default_params()
    parameters.type = int(type)
    return llama.llama_model_quantize(os.fsencode(source), os.fsencode(target), ctypes.byref(parameters))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
