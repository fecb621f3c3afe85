"""ExecuTorch, on a user's own .pte file. Making one needs PyTorch, and running it does not."""

from __future__ import annotations

from armbench.graph.model import Model
from armbench.runtimes.executorch.format import PTE
from armbench.runtimes.runtime import Runtime


class ExecuTorch(Runtime):
    name = "executorch"
    adapter = "armbench.runtimes.executorch.adapter"
    format = own_format = PTE
    modules = ("executorch",)
    install = "armbench setup --runtime executorch"
    optional = True
    part_of_all = False  # its binding links NVIDIA's CUDA runtime, which has a licence of its own
    packages = ("executorch",)
    wheels = (("executorch>=1.6", "nvidia-cuda-runtime>=13,<14"),)
    wheels_with_dependencies = False  # torch is among them

    def takes(self, model: Model) -> bool:
        return bool(model.file and self.reads(model.file.format))


RUNTIME = ExecuTorch()
