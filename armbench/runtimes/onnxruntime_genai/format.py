"""onnxruntime-genai's folders, which its own builder makes. A folder is known by its config."""

from __future__ import annotations

import sys
from pathlib import Path

from armbench.formats.converter import Converter
from armbench.formats.format import Format, Precision
from armbench.formats.language_files import CONVERTING, CONVERTING_S, HUB_FORMAT, OFFLINE, TORCH, TRANSFORMERS
from armbench.graph.model import Model
from armbench.options import ModelOptions
from armbench.results.identity import Part
from armbench.support.errors import UnsupportedError

CONFIG = "genai_config.json"
BUILDER = Converter("onnxruntime-genai", (), f"pip install onnxruntime-genai {CONVERTING}", switches=OFFLINE)
# Its precision, and then its extra options.
BUILDER_ARGUMENTS = {"f32": ["fp32"], "int8": ["int8"], "int4": ["int4"]}
BUILDER_ARGUMENTS |= {name: ["int4", f"algo_config={name}"] for name in ("k_quant", "k_quant_last", "k_quant_mixed")}


class Genai(Format):
    name = "genai"
    made_from = HUB_FORMAT

    def recognises(self, path: Path) -> bool:
        return path.name == CONFIG

    def open(self, path: Path, options: ModelOptions) -> Model:
        from armbench.runtimes.onnxruntime_genai.folder import open_folder

        return open_folder(path, self.name)

    def shaped_by(self, model: Model, precision: Precision) -> Part:
        return {"builder": BUILDER.version} if model.file and model.file.format == HUB_FORMAT else {}

    def make(self, model: Model, precision: Precision, path: Path) -> list[Path]:
        from armbench.formats.hub.folder import shown_to_tools

        if not (model.file and model.file.format == HUB_FORMAT):
            raise UnsupportedError(f"onnxruntime-genai's builder takes only a Hugging Face model, and not {model.name}")
        TORCH.require()
        TRANSFORMERS.require()
        folder, (type, *extra) = path.parent, BUILDER_ARGUMENTS[precision.type]
        with shown_to_tools(model.file) as source:
            command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-i", str(source), "-o", "built"]
            command += ["-p", type, "-e", "cpu", "--extra_options", "hf_token=false", "hf_remote=false", *extra]
            BUILDER.run(command, {}, {"built": folder / "built"}, f"convert {model.name}", CONVERTING_S)
        files = [made.rename(folder / made.name) for made in sorted((folder / "built").iterdir())]
        (folder / "built").rmdir()
        if folder / CONFIG not in files:
            raise UnsupportedError(f"onnxruntime-genai's builder wrote no {CONFIG} for {model.name}")
        return sorted(files, key=lambda file: file.name != CONFIG)


GENAI = Genai()
