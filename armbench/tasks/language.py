"""The task of a language model: to foretell each token of a text as its float model does."""

from __future__ import annotations

import math
from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from armbench.results.quantities import Quantity
from armbench.results.record import Accuracy
from armbench.tasks.fidelity import METRICS as FIDELITY
from armbench.tasks.intervals import Draws, accuracy_of
from armbench.tasks.task import Task

KL, AGREEMENT, PERPLEXITY = "kl", "agreement", "perplexity"
BLOCK = 32  # tokens that are drawn together, since neighbours are alike
RUINED = 100.0  # stands for a divergence without end, which JSON cannot hold


class Continuing(Task):
    """Its floor is a KL divergence, in nats: about a tenth more perplexity."""

    name = "language"
    metrics = MappingProxyType(
        {
            KL: Quantity("KL", "{:.3g}", (0, math.inf), better="lower"),
            AGREEMENT: FIDELITY[AGREEMENT],
            PERPLEXITY: Quantity("perplexity", "{:.2f}", (1, math.inf), better="lower"),
        }
    )
    most_drift = 0.1


def accuracy_from(tokens: Mapping[str, np.ndarray]) -> Accuracy:
    """From the figures of each token, as `worker.language.comparing` gives them."""
    count = len(tokens["surprise"])
    block_of = np.arange(count) // BLOCK
    draws = Draws(block_of[-1] + 1)
    sizes = draws.sums(np.bincount(block_of))
    means = {name: draws.sums(np.bincount(block_of, values)) / sizes for name, values in tokens.items()}
    with np.errstate(over="ignore"):
        means[PERPLEXITY] = np.exp(means.pop("surprise"))
    accuracy = accuracy_of(count, means, Continuing.metrics.__getitem__)
    if count <= BLOCK:  # every draw is the same
        accuracy.ci95 = {}
    return accuracy
