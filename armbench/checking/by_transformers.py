"""The reference for an architecture that armbench's own does not know: transformers, in a child process.

The child is `python -m armbench.checking.by_transformers MODEL READINGS`. It writes each one's logits as N.npy.
"""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from armbench.formats.hub.folder import shown_to_tools
from armbench.formats.language_files import CONVERTING_S, HUB_FORMAT, TORCH, TRANSFORMERS
from armbench.graph.model import Model
from armbench.language.transformer import Reading, Rounding
from armbench.support import progress
from armbench.support.files import writing_temporary_files


def logits(model: Model, readings: Sequence[Reading]) -> Iterator[np.ndarray]:
    assert model.file
    TORCH.require()
    is_folder = model.file.format == HUB_FORMAT
    with (
        writing_temporary_files(),
        tempfile.TemporaryDirectory() as scratch,
        shown_to_tools(model.file) if is_folder else nullcontext(model.file.paths[0].absolute()) as source,
    ):
        asked, answers = (
            Path(scratch, "readings.json"),
            {f"{n}.npy": Path(scratch, f"{n}.npy") for n in range(len(readings))},
        )
        asked.write_text(json.dumps(readings))
        with progress.task("Running the reference"):
            command = [sys.executable, "-m", __name__, str(source), str(asked)]
            TRANSFORMERS.run(command, {}, answers, f"run {model.name}", CONVERTING_S)
        yield from map(np.load, answers.values())


def _in_the_child(source: Path, asked: Path) -> None:
    import torch
    import transformers

    folder, file = (source, {}) if source.is_dir() else (source.parent, {"gguf_file": source.name})
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, trust_remote_code=False, **file
    )
    rounding = None

    def rounded(_: object, inputs: Any) -> Any:
        return (torch.from_numpy(Rounding(*rounding)(inputs[0].numpy())),) if rounding else None

    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear | transformers.Conv1D):
            layer.register_forward_pre_hook(rounded)
    for number, reading in enumerate(json.loads(asked.read_text())):
        tokens, rounding = reading
        with torch.no_grad():
            np.save(f"{number}.npy", model(torch.tensor([tokens])).logits[0].numpy())


if __name__ == "__main__":
    _in_the_child(*map(Path, sys.argv[1:]))
