"""llama.cpp's C interface. Its parameters differ between releases, so only their first fields are ever named."""

from __future__ import annotations

import ctypes
import functools
import glob
import os
import sys
from ctypes import c_bool, c_char_p, c_int32, c_uint32, c_uint64, c_void_p
from typing import Any

from armbench.worker.adapter import Unavailable

_WARNING, _ERROR = 3, 4
_LOGGER = ctypes.CFUNCTYPE(None, c_int32, c_char_p, c_void_p)


class ModelParameters(ctypes.Structure):
    _fields_ = (("devices", c_void_p), ("others", c_uint64 * 63))


class ContextParameters(ctypes.Structure):
    _fields_ = (("context", c_uint32), ("batch", c_uint32), ("others", c_uint64 * 63))


class Batch(ctypes.Structure):
    _fields_ = (("count", c_int32), ("tokens", c_void_p), ("others", c_void_p * 4), ("wants_logits", c_void_p))


# What each returns, and then what it takes.
_FUNCTIONS: dict[str, list[Any]] = {
    "ggml_backend_load_all_from_path": [None, c_char_p],
    "ggml_backend_reg_by_name": [c_void_p, c_char_p],
    "ggml_backend_reg_get_proc_address": [c_void_p, c_void_p, c_char_p],
    "ggml_threadpool_params_init": [None, c_void_p, c_int32],
    "llama_attach_threadpool": [None, c_void_p, c_void_p, c_void_p],
    "llama_backend_init": [None],
    "llama_context_default_params": [ContextParameters],
    "llama_decode": [c_int32, c_void_p, Batch],
    "llama_detokenize": [c_int32, c_void_p, c_void_p, c_int32, c_char_p, c_int32, c_bool, c_bool],
    "llama_free": [None, c_void_p],
    "llama_get_logits": [ctypes.POINTER(ctypes.c_float), c_void_p],
    "llama_get_memory": [c_void_p, c_void_p],
    "llama_init_from_model": [c_void_p, c_void_p, ContextParameters],
    "llama_log_set": [None, _LOGGER, c_void_p],
    "llama_memory_clear": [None, c_void_p, c_bool],
    "llama_memory_seq_pos_max": [c_int32, c_void_p, c_int32],
    "llama_model_default_params": [ModelParameters],
    "llama_model_free": [None, c_void_p],
    "llama_model_get_vocab": [c_void_p, c_void_p],
    "llama_model_load_from_file": [c_void_p, c_char_p, ModelParameters],
    "llama_n_batch": [c_uint32, c_void_p],
    "llama_n_threads": [c_int32, c_void_p],
    "llama_print_system_info": [c_char_p],
    "llama_set_n_threads": [None, c_void_p, c_int32, c_int32],
    "llama_synchronize": [None, c_void_p],
    "llama_tokenize": [c_int32, c_void_p, c_char_p, c_int32, c_void_p, c_int32, c_bool, c_bool],
    "llama_vocab_is_eog": [c_bool, c_void_p, c_int32],
    "llama_vocab_n_tokens": [c_int32, c_void_p],
}

errors: list[str] = []
is_verbose = False


@_LOGGER
def _log(level: int, text: bytes, _: object) -> None:
    said = text.decode(errors="replace")
    if level == _ERROR:
        errors.append(said.strip())
    if is_verbose or level in (_WARNING, _ERROR):
        sys.stderr.write(said)


@functools.lru_cache(None)
def open_library(folder: str) -> ctypes.CDLL:
    """With the kernels in that folder that suit this CPU best."""
    found = sorted(glob.glob(os.path.join(glob.escape(folder), "libllama.so*")))
    if not found:
        raise Unavailable(f"{folder} holds no libllama.so. Build llama.cpp with BUILD_SHARED_LIBS, and name its bin")
    try:
        library = ctypes.CDLL(found[0])
        for name, (returned, *taken) in _FUNCTIONS.items():
            getattr(library, name).restype, getattr(library, name).argtypes = returned, taken
    except (OSError, AttributeError) as error:
        raise Unavailable(f"cannot use {found[0]}, which is for another system or too old: {error}") from None
    library.llama_log_set(_log, None)
    library.ggml_backend_load_all_from_path(os.fsencode(folder))
    if not library.ggml_backend_reg_by_name(b"CPU"):
        raise Unavailable(f"{folder} holds no libggml-cpu that suits this CPU")
    library.llama_backend_init()
    return library


def of_the_cpu(library: ctypes.CDLL, name: str) -> Any:
    """A function of its kernels' library, from one pointer to another."""
    address = library.ggml_backend_reg_get_proc_address(library.ggml_backend_reg_by_name(b"CPU"), name.encode())
    return ctypes.CFUNCTYPE(c_void_p, c_void_p)(address)
