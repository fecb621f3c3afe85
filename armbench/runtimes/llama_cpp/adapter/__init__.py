"""llama.cpp on the CPU, through ctypes. The library is a bundle's, the user's own, or the one that `setup` built."""

from __future__ import annotations

import ctypes
import glob
import os
import re
import weakref
from contextlib import ExitStack
from typing import Sequence

import numpy as np

from armbench.worker.adapter import Facts, Settings, Unavailable
from armbench.worker.language.base import LanguageAdapter

from . import binding

try:
    import armbench_llama_cpp

    VERSION, _BUILT = armbench_llama_cpp.VERSION, os.path.dirname(armbench_llama_cpp.__file__)
except ImportError:
    VERSION, _BUILT = "own build", ""

OPTION = "library"  # also the folder in a bundle
_FEATURES = ("NEON", "FP16_VA", "DOTPROD", "MATMUL_INT8", "SVE", "SME", "AVX2", "AVX_VNNI", "AVX512", "AMX_INT8")
_POOL_PARAMETERS_BYTES = 4096
_NO_DEVICES = (ctypes.c_void_p * 1)()  # a build with a GPU backend would otherwise use it


class Model(LanguageAdapter):
    def __init__(self, path: str, settings: Settings) -> None:
        for key in settings.options.keys() - {OPTION}:
            raise Unavailable(f"llama.cpp has no --runtime-option {key}. It has only {OPTION}=FOLDER")
        own = os.path.join(settings.built, OPTION) if settings.built else settings.options.get(OPTION)
        self._folder = os.path.abspath(os.path.expanduser(own)) if own else _BUILT
        binding.is_verbose = settings.verbose
        self._llama = llama = binding.open_library(self._folder)
        self._threads, self._held, self._of_context = settings.threads, ExitStack(), ExitStack()
        weakref.finalize(self, self._held.close).atexit = False

        parameters = llama.llama_model_default_params()
        parameters.devices = ctypes.addressof(_NO_DEVICES)
        binding.errors.clear()
        self._model = llama.llama_model_load_from_file(os.fsencode(path), parameters)
        if not self._model:
            raise Unavailable(f"llama.cpp cannot load {os.path.basename(path)}: {_first_error()}")
        self._held.callback(llama.llama_model_free, self._model)
        self._vocabulary = llama.llama_model_get_vocab(self._model)
        self.vocabulary_size = llama.llama_vocab_n_tokens(self._vocabulary)
        self._pool = self._new_pool()
        self._held.enter_context(self._of_context)
        self._one_token = ctypes.c_int32()
        self._one_step = binding.Batch(1, ctypes.addressof(self._one_token))
        self.reserve(settings.context)

    def _new_pool(self) -> int:
        """Without one, every step would start its threads anew."""
        parameters = ctypes.create_string_buffer(_POOL_PARAMETERS_BYTES)
        self._llama.ggml_threadpool_params_init(parameters, self._threads)
        pool = binding.of_the_cpu(self._llama, "ggml_threadpool_new")(parameters)
        self._held.callback(binding.of_the_cpu(self._llama, "ggml_threadpool_free"), pool)
        return pool

    def reserve(self, context: int) -> None:
        llama, parameters = self._llama, self._llama.llama_context_default_params()
        self._of_context.close()
        self.context = parameters.context = context
        self._context = llama.llama_init_from_model(self._model, parameters)
        if not self._context:
            raise Unavailable(f"llama.cpp cannot make room for {context} tokens: {_first_error()}")
        self._of_context.callback(llama.llama_free, self._context)
        llama.llama_set_n_threads(self._context, self._threads, self._threads)
        llama.llama_attach_threadpool(self._context, self._pool, None)
        self._memory = llama.llama_get_memory(self._context)

    def reset(self) -> bool:
        self._llama.llama_memory_clear(self._memory, False)
        return True

    def length(self) -> int:
        return self._llama.llama_memory_seq_pos_max(self._memory, 0) + 1

    def prompt(self, tokens: Sequence[int], every: bool = False) -> None:
        most = self._llama.llama_n_batch(self._context)
        for start in range(0, len(tokens), most):
            piece = np.array(tokens[start : start + most], np.int32)
            wanted = np.ones(len(piece), np.int8)
            self._take(binding.Batch(len(piece), piece.ctypes.data, wants_logits=wanted.ctypes.data if every else None))
        self._rows = len(tokens) if every else 1

    def step(self, token: int) -> None:
        self._one_token.value, self._rows = token, 1
        self._take(self._one_step)

    def _take(self, batch: binding.Batch) -> None:
        if status := self._llama.llama_decode(self._context, batch):
            raise RuntimeError(f"llama_decode gave {status}: {_first_error()}")
        self._llama.llama_synchronize(self._context)

    def logits(self) -> np.ndarray:
        return np.ctypeslib.as_array(
            self._llama.llama_get_logits(self._context), (self._rows, self.vocabulary_size)
        ).copy()

    def encode(self, text: str, with_controls: bool = False) -> list[int]:
        data = text.encode()
        tokens = np.empty(3 * len(data) + 8, np.int32)  # a space may become three bytes, each a token
        place = tokens.ctypes.data, len(tokens)
        return tokens[
            : self._llama.llama_tokenize(self._vocabulary, data, len(data), *place, False, with_controls)
        ].tolist()

    def decode(self, tokens: Sequence[int]) -> str:
        given = np.array(tokens, np.int32)
        arguments = self._vocabulary, given.ctypes.data, len(given)
        text = ctypes.create_string_buffer(abs(self._llama.llama_detokenize(*arguments, None, 0, False, False)) + 1)
        length = self._llama.llama_detokenize(*arguments, text, len(text), False, False)
        return text.raw[:length].decode(errors="replace")

    def is_end(self, token: int) -> bool:
        return self._llama.llama_vocab_is_eog(self._vocabulary, token)

    def describe(self) -> Facts:
        present = re.findall(r"(\w+) = 1\b", self._llama.llama_print_system_info().decode())
        return Facts(
            kernels=" ".join(feature for feature in _FEATURES if feature in present) or "plain",
            threads=self._llama.llama_n_threads(self._context),
            runtime_version=None if self._folder == _BUILT else "own build",
        )

    def built_files(self) -> dict[str, str]:
        patterns = ("libllama.so*", "libggml*.so*", "LICENSE")
        paths = [path for one in patterns for path in glob.glob(os.path.join(glob.escape(self._folder), one))]
        return {f"{OPTION}/{os.path.basename(path)}": path for path in paths}


def _first_error() -> str:
    """Without the names of the functions that passed it on."""
    return re.sub(r"^(\w+: |error loading [\w ]+: )+", "", next(iter(binding.errors), "it gave no reason"))
