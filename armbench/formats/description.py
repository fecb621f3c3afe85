"""What a file's metadata says of its model, whoever wrote that."""

from __future__ import annotations

from dataclasses import dataclass, replace

from armbench.formats.sizes import Sizes
from armbench.graph.model import Model
from armbench.graph.ops import Shape
from armbench.pipeline.preprocessing import Preprocessing


@dataclass(frozen=True)
class Description:
    """`picture` is the (C, H, W) that it was exported for. The rest are as in Hints."""

    preprocessing: Preprocessing | None = None
    picture: Shape = ()
    task: str | None = None
    classes: tuple[str, ...] = ()
    class_count: int | None = None
    keypoints: tuple[int, int] | None = None

    def settling(self, sizes: Sizes) -> Sizes:
        return replace(sizes, picture=self.picture)

    def laid_on(self, model: Model, is_whole: bool = True) -> Model:
        """The task and the classes say nothing of a model that was cut short."""
        _, spec = model.first_input
        if self.preprocessing and len(spec.shape) == 4:
            values = self.preprocessing if spec.dtype.startswith("float") else Preprocessing()
            model = model.with_first_input(preprocessing=replace(values, resize=self.preprocessing.resize))
        outputs = {name: getattr(self, name) for name in ("task", "classes", "class_count", "keypoints")}
        return replace(model, hints=replace(model.hints, **outputs)) if is_whole else model
