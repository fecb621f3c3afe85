"""The check against seeded faults. benchmarks/check_rates.py tries more of them."""

from collections import Counter

import pytest
from mutations import models_of_every_kind, options_at, try_faults

TYPES = ["f32", "f16", "int8"]
KNOWN_MISS = ("int8", "LeNet, trained", "dropped bias")


@pytest.mark.long
@pytest.mark.parametrize("type", TYPES)
def test_on_a_trained_classifier(data, seven, type):
    counts, missed = try_faults(data / "onnx/mnist.onnx", type, input=seven)
    assert counts["count"] >= 6
    assert (missed, counts["false alarms"]) == ([], 0)


@pytest.mark.slow
@pytest.mark.parametrize("type", TYPES)
def test_on_models_of_every_kind(data, type):
    total, misses = Counter(), set()
    for name, (model, options) in models_of_every_kind(data).items():
        counts, missed = try_faults(model, type, seed=1, **options_at(type, options))
        total += counts
        misses |= {(type, name, fault.partition(" on ")[0]) for fault in missed}
    assert total["false alarms"] == 0 and total["count"] > 20
    is_enough = total["caught"] >= 0.98 * total["count"]
    if not is_enough and misses == {KNOWN_MISS}:
        pytest.xfail(f"{total['caught']} of {total['count']} is under 98%: see docs/benchmarks.md")
    assert is_enough, misses
