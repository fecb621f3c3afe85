import cProfile
import pstats

import pytest

from armbench import frontend as f
from armbench.loading.models import ModelOptions, load_model


def calls_to_build(layers):
    stream = f.Stream() << f.InputLayer(f.TensorDescriptor(f.TensorShape(2, 1)), f.get_input_accessor(""))
    with cProfile.Profile() as profile:
        for _ in range(layers):
            stream << f.FullyConnectedLayer(2, f.get_weights_accessor("", "/w.npy"), None)
    return pstats.Stats(profile).total_calls


def test_synthetic_weights_take_work_in_proportion_to_depth():
    assert calls_to_build(400) < 4.4 * calls_to_build(100)


@pytest.mark.parametrize(("name", "digest"), [("resnet50", "5c4031a7761c250d"), ("googlenet", "bc2825d976e2ed27")])
def test_synthetic_weights_are_those_of_the_first_release(name, digest):
    assert load_model(name, ModelOptions()).graph.weights_hash.startswith(digest)
