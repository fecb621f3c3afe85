"""Arm NN, which runs Arm Compute Library's NEON and OpenCL kernels."""

from __future__ import annotations

from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING

from armbench.formats.format import Format, Precision
from armbench.formats.tflite import TFLITE, Tflite
from armbench.formats.tflite.precision import QUANTISER
from armbench.formats.tflite.scheme import Int8Scheme
from armbench.graph.model import Model
from armbench.machines.failures import WorkerFailure
from armbench.machines.machine import Machine
from armbench.machines.shipping import OnBoard
from armbench.options import Options
from armbench.runtimes.runtime import CPU_TARGETS, Backend, Device, Runtime
from armbench.worker import environment

if TYPE_CHECKING:
    from armbench.runtimes.armnn import adapter as on_board
else:
    on_board = OnBoard("armbench.runtimes.armnn.adapter")

ABI_20_08, ABI_23_08 = 22, 33  # the first number of PyArmNN's version


def _debian_packages(abi: int) -> tuple[str, ...]:
    return "python3-pyarmnn", "libarm-compute-dev", f"libarmnn-cpuacc-backend{abi}", f"libarmnn-cpuref-backend{abi}"


class ArmNn(Runtime):
    name = "armnn"
    adapter = "armbench.runtimes.armnn.adapter"
    format = TFLITE
    modules = ("pyarmnn",)
    install = "sudo apt install python3-pyarmnn 'libarmnn-cpuacc-backend*' 'libarmnn-cpuref-backend*'"
    targets = (*CPU_TARGETS, "cl")
    types = ("f32", "f16", "int8")
    converters = (QUANTISER,)
    options = ("fast_math",)
    packages = ("pyarmnn",)
    debian_packages = MappingProxyType({"bookworm": _debian_packages(ABI_20_08), "trixie": _debian_packages(ABI_23_08)})
    system_python = "/usr/bin/python3"  # PyArmNN is not on PyPI
    device_remedy = "Use a Mali's own driver, and: sudo apt install 'libarmnn-gpuacc-backend*'"

    def targets_on(self, machine: Machine) -> list[str]:
        return super().targets_on(machine) if machine.is_arm else ["cpu"]

    def types_on(self, target: str) -> tuple[str, ...]:
        return self.types

    def find_device(self, machine: Machine, target: str, options: Options) -> Device | None:
        with machine.start_worker() as worker:
            try:
                return Device() if worker.call("import armnn", on_board.gpu_works) else None
            except WorkerFailure:
                return None

    def default_threads(self, machine: Machine, target: str) -> int | None:
        """Only CpuAcc has a pool of threads."""
        return None if machine.is_arm and target in CPU_TARGETS else 1

    def stored_precision(self, precision: Precision, target: str) -> Precision:
        """It narrows a float file to FP16 itself."""
        return replace(precision, type="f32") if precision.type == "f16" else precision

    def format_for(self, model: Model, backend: Backend, options: Options) -> Format:
        """It has no dense layer with a scale for each channel. 20.08 pads int8 with 0, whatever the zero point."""
        version = backend.machine.monitor.call("start", environment.versions, ["pyarmnn"]).get("pyarmnn", "")
        return Tflite(Int8Scheme(one_dense_scale=True, float_padding=version.partition(".")[0] != str(ABI_23_08)))

    def may_fall_back(self, target: str, options: Options) -> bool:
        return True


RUNTIME = ArmNn()
