"""The seam of a runtime for language models. That of its adapter is in worker/language/base.py."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from armbench.formats.format import Precision
from armbench.graph.model import Model
from armbench.language.facts import FLOATS, Language
from armbench.machines.machine import Machine
from armbench.runtimes.runtime import Runtime


class LanguageRuntime(Runtime):
    """Its `types` are the general ones, and its own names."""

    optional, part_of_all, for_language = True, False, True
    variants: Mapping[str, tuple[str, ...]]
    """For each general type, its own that a sweep tries. The first is what `run` takes."""
    requantises = False
    """Whether other types can be made from a file of its own format that is in floats."""

    def takes(self, model: Model) -> bool:
        return bool(model.language and model.file and model.file.format in (self.format.name, self.format.made_from))

    def stored_precision(self, precision: Precision, target: str) -> Precision:
        return replace(precision, type=self.variants.get(precision.type, (precision.type,))[0])

    def can_vary(self, model: Model) -> bool:
        """Whether it can make the model in another type than that of its files."""
        assert model.file
        return model.file.format == self.format.made_from or (self.requantises and model.file.type in FLOATS)

    def problem_with(self, model: Model, type: str, target: str) -> str | None:
        """Why it could not run the model so, even if it were installed."""
        assert model.file
        if not self.takes(model):
            return f"{self.name} cannot run {model.file.paths[0]}: give it the Hugging Face model that this came from"
        if target not in self.targets:
            return f"armbench runs {self.name} only on the CPU, and not on {target}"
        if (model.file.format, model.file.type) == (self.format.name, type):
            return None
        if not self.can_vary(model):
            return (
                f"{model.name} is {model.file.type}, and {self.name} makes other types only from a Hugging Face model"
            )
        return None if type in self.types else f"{self.name} does not run {type}; it has {', '.join(self.types)}"

    def swept_types(self, model: Model, named: str | None) -> list[str | None]:
        """A file of its own is tried as it is, too."""
        assert model.file
        if not self.can_vary(model):
            return [named]
        as_it_is = [model.file.type] if model.file.format == self.format.name and not named else []
        made = [own for type in ([named] if named else self.variants) for own in self.variants.get(type, (type,))]
        return list(dict.fromkeys([*as_it_is, *made]))

    def rounded_block(self, language: Language, machine: Machine) -> int | None:
        """How many values share a scale, where its kernels for these weights round their inputs to int8."""
        raise NotImplementedError
