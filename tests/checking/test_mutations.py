"""The check against seeded faults. benchmarks/check_rates.py tries more of them."""

from collections import Counter

import pytest
from mutations import models_of_every_kind, options_at, try_faults

TYPES = ["f32", "f16", "int8"]


@pytest.mark.long
@pytest.mark.parametrize("type", TYPES)
def test_on_a_trained_classifier(data, seven, type):
    counts, missed = try_faults(data / "onnx" / "mnist.onnx", type, input=seven)
    assert counts["count"] >= 6
    assert (missed, counts["false alarms"]) == ([], 0)


@pytest.mark.slow
@pytest.mark.parametrize("type", TYPES)
def test_on_models_of_every_kind(data, type):
    total = Counter()
    for model, options in models_of_every_kind(data).values():
        total += try_faults(model, type, seed=1, **options_at(type, options))[0]
    assert total["caught"] >= 0.98 * total["count"] > 20
    assert total["false alarms"] == 0
