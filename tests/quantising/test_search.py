"""The choice of layers, where their drifts simply add up."""

import pytest

from armbench.quantising.search import fallback, fewest_layers, ranked


def search(drifts, shares, goal):
    trials = []

    def suffices(kept):
        trials.append(kept)
        return sum(drift for layer, drift in drifts.items() if layer not in kept) <= goal

    return fewest_layers(ranked(drifts, shares), shares, suffices), len(trials)


def test_of_two_layers_that_do_equal_harm_the_cheaper_goes_to_floats():
    assert search({"dear": 5, "cheap": 5, "fine": 0}, {"dear": 0.6, "cheap": 0.1, "fine": 0.3}, 6)[0] == ["cheap"]


def test_a_layer_that_a_later_one_makes_needless_is_put_back():
    assert search({"small": 4, "large": 9, "fine": 0}, {"small": 0.01, "large": 0.98, "fine": 0.01}, 5)[0] == ["large"]


@pytest.mark.parametrize("needed", [0, 1, 2, 3, 37, 199])
def test_the_fewest_are_found_in_few_trials(needed):
    layers = [f"layer{index}" for index in range(200)]
    kept, trials = search(dict.fromkeys(layers, 1), dict.fromkeys(layers, 1 / 200), 200 - needed)
    assert len(kept) == needed
    assert trials <= 22


def test_leaving_everything_in_floats_is_no_answer():
    assert search({"a": 1, "b": 1}, {"a": 0.5, "b": 0.5}, 0)[0] is None
    assert search({"a": 1}, {"a": 1}, 0)[0] is None
    assert fallback(["a", "b", "c", "d"], {"a": 0.2, "b": 0.6, "c": 0.1, "d": 0.1}) == ["a", "c"]
