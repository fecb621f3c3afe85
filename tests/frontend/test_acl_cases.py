"""Streams whose expected outputs came from the real Arm Compute Library on NEON."""

import acl_layers
import numpy as np
import pytest
from direct import ENGINES, assert_close, graph_in
from support import ROOT

from armbench.frontend import DataLayout
from armbench.graph.inputs import default_inputs


@pytest.mark.parametrize("engine", ENGINES)
def test_every_case_matches_the_real_library(data, engine, subtests):
    cases = sorted((data / "acl-cases").iterdir())
    assert len(cases) >= 20
    for case in cases:
        with subtests.test(case.name):
            output = ENGINES[engine](graph_in(case), {"input": np.load(case / "input.npy")})["output"]
            assert_close(output, np.load(case / "expected.npy"))


@pytest.mark.parametrize("engine", ENGINES)
def test_other_layers_and_arguments_match_the_real_library(engine, subtests):
    answers = np.load(ROOT / "tests" / "helpers" / "acl_layers.npz")
    assert {key.split()[0] for key in answers} == set(acl_layers.CASES)
    for key, expected in answers.items():
        with subtests.test(key):
            name, layout = key.split()
            model = acl_layers.stream(name, DataLayout[layout])._model()
            output = ENGINES[engine](model.graph, default_inputs(model.inputs))["output"]
            assert_close(np.array(output, ndmin=4), expected)
