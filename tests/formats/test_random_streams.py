import pytest
from direct import ENGINES, assert_close
from random_streams import random_stream

from armbench.graph.inputs import default_inputs
from armbench.graph.reference import evaluate


@pytest.mark.parametrize("engine", ["onnxruntime", "litert"])
@pytest.mark.parametrize("first_seed", range(0, 600, 100))
def test_runtimes_agree_with_the_reference(engine, first_seed, subtests):
    for seed in range(first_seed, first_seed + 100):
        model = random_stream(seed)._model()
        inputs = default_inputs(model.inputs)
        with subtests.test(seed=seed):
            outputs = ENGINES[engine](model.graph, inputs)
            for name, expected in evaluate(model.graph, inputs).items():
                assert_close(outputs[name], expected, 1e-4)
