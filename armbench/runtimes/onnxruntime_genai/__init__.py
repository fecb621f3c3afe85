"""onnxruntime-genai, for language models on the CPU."""

from __future__ import annotations

from types import MappingProxyType

from armbench.language.facts import Language, bits_of
from armbench.language.transformer import WHOLE_ROW
from armbench.machines.machine import Machine
from armbench.runtimes.language import LanguageRuntime
from armbench.runtimes.onnxruntime_genai.format import BUILDER_ARGUMENTS, GENAI


class Genai(LanguageRuntime):
    name = "onnxruntime-genai"
    aliases = ("genai", "onnxruntime_genai")
    adapter = "armbench.runtimes.onnxruntime_genai.adapter"
    format = own_format = GENAI
    modules = ("onnxruntime_genai",)
    install = "pip install onnxruntime-genai (it needs a 64-bit OS, and Python 3.11)"
    types = ("f16", *BUILDER_ARGUMENTS)
    # Its builder's f16 fails on a CPU.
    variants = MappingProxyType({"f16": ("f32",), "int8": ("int8",), "int4": ("int4", "k_quant_mixed")})
    follows_links = False
    packages = ("onnxruntime-genai",)
    least_versions = MappingProxyType({"onnxruntime-genai": "0.18"})
    wheels = (("onnxruntime-genai",),)

    def suits(self, machine: Machine) -> bool:
        """It brings onnxruntime, which would hide NVIDIA's build of that."""
        return not machine.system.jetson_release

    def rounded_block(self, language: Language, machine: Machine) -> int | None:
        """With Arm's dot product, KleidiAI's kernels for int4 give all of a token's values one scale."""
        if machine.system.dot_product and "int4" in language.weight_types:
            return WHOLE_ROW
        return 32 if any(bits_of(type) <= 8 for type in language.weight_types) else None


RUNTIME = Genai()
