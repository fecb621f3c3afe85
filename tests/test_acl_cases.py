"""Streams whose expected outputs came from the real Arm Compute Library on NEON."""

import numpy as np
import pytest
from direct import ENGINES, assert_close, graph_in


@pytest.mark.parametrize("engine", ENGINES)
def test_every_case_matches_the_real_library(data, engine, subtests):
    cases = sorted((data / "acl-cases").iterdir())
    assert len(cases) >= 20
    for case in cases:
        with subtests.test(case.name):
            output = ENGINES[engine](graph_in(case), {"input": np.load(case / "input.npy")})["output"]
            assert_close(output, np.load(case / "expected.npy"))
