"""What a lower precision cost in quality, as a sentence that claims no more than the samples show."""

from __future__ import annotations

from armbench.results.quantities import Quantity
from armbench.results.record import Accuracy, Loss
from armbench.tasks.fidelity import is_fidelity
from armbench.tasks.intervals import losses
from armbench.tasks.language import KL
from armbench.tasks.registry import metric_named
from armbench.tasks.verdict import samples_in


def what_was_lost(own: Accuracy | None, f32: Accuracy | None) -> str:
    if not (own and own.metrics):
        return "Its quality was not scored."
    name, value = next(iter(own.metrics.items()))
    metric, samples = metric_named(name), f"on {samples_in(own)}"
    score = f"Its {metric.label} is {metric.shown(value)}"
    if is_fidelity(name) or name == KL:
        return f"{score}, measured against {own.reference or 'the float model'} {samples}."
    if not (f32 and name in f32.metrics):
        if name in own.loss:
            return f"{score} {samples}: {loss_in_words(own.loss[name], metric)} against {own.baseline}."
        return f"{score} {samples}, and f32's was not scored."
    both = f"{score} against {metric.shown(f32.metrics[name])}"
    if loss := losses(f32, own, metric_named).get(name):
        return f"{both} {samples}: {loss_in_words(loss, metric)}."
    return f"{both}, but the samples are not known to be the same."


def loss_in_words(loss: Loss, metric: Quantity) -> str:
    def amount(value: float) -> str:
        return metric.shown(value).removesuffix("%")

    unit = " points" if metric.form.endswith("%}") else ""
    if not loss.ci95:
        return "too few samples to show a loss"
    low, high = loss.ci95
    if low > 0:
        return f"a loss of {amount(loss.value)}{unit} ({amount(low)} to {amount(high)})"
    if high < 0:
        return f"a gain of {amount(-loss.value)}{unit} ({amount(-high)} to {amount(-low)})"
    return f"no clear loss, and at most {amount(high)}{unit}"
