"""What a lower precision cost, in words."""

from __future__ import annotations

from armbench.results.record import Accuracy, Quality
from armbench.tasks.language import KL, Continuing
from armbench.tasks.registry import metric_named

DRIFT = "drift"


def cost_in_words(quality: Quality) -> str:
    """Such as: "it loses 4.1% of its mAP on 50 samples, and 3% is allowed"."""
    if quality.metric == KL:
        divergence = f"its KL divergence from the float model is {quality.loss:.3g} on {quality.samples:,} tokens"
        return f"{divergence}, and {quality.limit:.3g} is allowed"
    loss, limit = f"{100 * max(quality.loss, 0):.2f}", f"{100 * quality.limit:.3g}"
    samples = f"{quality.samples:,} {'generated ' * quality.generated}sample{'s' * (quality.samples > 1)}"
    if quality.metric != DRIFT:
        return f"it loses {loss}% of its {metric_named(quality.metric).label} on {samples}, and {limit}% is allowed"
    how = " in simulated f16" * quality.simulated
    return f"its answers drift {loss}% from the float model's{how} on {samples}, and {limit}% is allowed"


def samples_in(accuracy: Accuracy) -> str:
    return (
        f"{accuracy.count:,} {'token' if accuracy.task == Continuing.name else 'sample'}{'s' * (accuracy.count != 1)}"
    )
