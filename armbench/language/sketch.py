"""A reference's logits, cut down to a few words for each position, so that they can be sent to a board.

The likeliest words are kept exactly. The rest are kept as their total, and as draws in proportion to their chances.
`worker.language.comparing` finds the KL divergence from those.
"""

from __future__ import annotations

import numpy as np

from armbench.worker.language.comparing import log_of_rest, log_softmax
from armbench.worker.messages import Sketch

LIKELIEST, DRAWN = 192, 192


def sketch_of(logits: np.ndarray) -> Sketch:
    count, random = min(LIKELIEST, logits.shape[1] // 2), np.random.default_rng(0)
    words, log_chances, log_rests = [], [], []
    for row in logits:
        logs = log_softmax(row)
        likeliest = np.argpartition(-logs, count)[:count]
        likeliest = likeliest[np.argsort(-logs[likeliest], kind="stable")]
        log_rests.append(log_of_rest(logs, likeliest))
        words.append(np.concatenate([likeliest, _drawn(logs, likeliest, random)]))
        log_chances.append(logs[words[-1]])
    return Sketch(count, np.array(words, np.int32), np.array(log_chances, np.float32), np.array(log_rests, np.float32))


def _drawn(logs: np.ndarray, left_out: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """At even steps through the others' total, which varies less than independent draws would."""
    chances = np.exp(logs)
    chances[left_out] = 0
    totals = np.cumsum(chances)
    steps = (np.arange(DRAWN) + random.random()) / DRAWN * totals[-1]
    return np.minimum(np.searchsorted(totals, steps, side="right"), len(logs) - 1)
