"""llama.cpp, for language models on the CPU."""

from __future__ import annotations

from collections.abc import Iterator
from types import MappingProxyType

from armbench.language.facts import Language, bits_of
from armbench.machines.machine import Machine
from armbench.options import Options
from armbench.results.record import Notice, Result
from armbench.results.warnings import warning
from armbench.runtimes.language import LanguageRuntime
from armbench.runtimes.llama_cpp.format import CONVERTER, GGUF
from armbench.runtimes.llama_cpp.release import ARCHITECTURES, FILE_TYPES, PACKAGE, WHEEL_VERSION

_NEEDED = {"asimddp": "DOTPROD", "avx2": "AVX2"}  # a CPU's feature, and llama.cpp's name for its kernels


class LlamaCpp(LanguageRuntime):
    name = "llama.cpp"
    aliases = ("llama-cpp", "llama_cpp", "llamacpp")
    adapter = "armbench.runtimes.llama_cpp.adapter"
    format = own_format = GGUF
    modules = packages = (PACKAGE,)
    install = "build llama.cpp with BUILD_SHARED_LIBS, and give --runtime-option library=FOLDER"
    types = ("int8", "int4", *FILE_TYPES)
    variants = MappingProxyType({"f16": ("f16",), "int8": ("q8_0",), "int4": ("q4_k_m", "q4_0")})
    requantises = True
    converters = (CONVERTER,)
    least_versions = MappingProxyType({PACKAGE: WHEEL_VERSION})
    wheels = ((PACKAGE,),)

    def suits(self, machine: Machine) -> bool:
        return machine.system.arch in ARCHITECTURES

    def wheels_for(self, machine: Machine) -> tuple[tuple[str, ...], ...]:
        from armbench.runtimes.llama_cpp.building import wheel_for

        return ((str(wheel_for(str(machine.system.arch))),),)

    def own_build(self, options: Options) -> str | None:
        return options.runtime_option.get("library")

    def rounded_block(self, language: Language, machine: Machine) -> int | None:
        """The K and I types have blocks of 256 weights, and their kernels round as many values to one scale."""
        packed = [type for type in language.weight_types if bits_of(type) <= 8]
        return max((32 if type[-1].isdigit() or type == "IQ4_NL" else 256 for type in packed), default=None)

    def notices(self, result: Result) -> Iterator[Notice]:
        for feature, kernels in _NEEDED.items():
            if feature in result.system.features and kernels not in (result.config.kernels or "").split():
                message = f"This CPU has {feature}, and this build of llama.cpp has no kernels for it."
                yield warning("plain-kernels", message)


RUNTIME = LlamaCpp()
