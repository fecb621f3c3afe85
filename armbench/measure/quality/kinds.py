"""Opens and scores samples of either kind: a dataset, or a language model's text."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from armbench.measure.language.scoring import score_text
from armbench.measure.language.text import Text
from armbench.measure.quality.samples import Samples
from armbench.measure.quality.scoring import score
from armbench.measure.recording import Recording
from armbench.options import flag
from armbench.support.errors import UsageError
from armbench.support.files import PathLike


def open_samples(
    is_language: bool,
    dataset: PathLike | None,
    limit: object,
    wanted: Collection[str],
    reference: PathLike | None,
    **of_datasets: Any,
) -> Samples | None:
    """Only language models have samples of their own."""
    if not is_language:
        return Samples.open(dataset, limit, wanted=wanted, reference=reference, **of_datasets) if dataset else None
    if unfit := [name for name, value in of_datasets.items() if value is not None]:
        raise UsageError(f"{flag(unfit[0])} does not apply to a language model")
    return Text.of(dataset, limit, wanted, reference)


def score_on(recording: Recording, samples: Samples) -> None:
    if isinstance(samples, Text):
        score_text(recording, samples)
    else:
        score(recording, samples)
