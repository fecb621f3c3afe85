"""OpenVINO and MNN, against answers that came from elsewhere."""

import numpy as np
import pytest

import armbench
from armbench.support.errors import UnsupportedError

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("runtime", ["openvino", "mnn"])]


def test_acls_cases_are_right_or_else_refused_or_caught(runtime, data):
    right = 0
    for case in sorted((data / "acl-cases").iterdir()):
        files = {"data": case, "input": case / "input.npy", "save_output": f"{case.name}.npy"}
        try:
            result = armbench.run(case / "model.py", runtime=runtime, threads=1, once=True, **files)
        except UnsupportedError:
            continue
        if result.status == "ok":
            expected = np.load(case / "expected.npy")
            answer = np.load(files["save_output"]).reshape(expected.shape)
            np.testing.assert_allclose(answer, expected, rtol=0, atol=2e-5 * np.abs(expected).max(), err_msg=case.name)
            assert result.check.passed
            right += 1
    assert right >= 16


def test_int8_costs_lenet_at_most_three_tenths_of_a_point(runtime, data, lenet_data):
    def top1(type, **options):
        result = armbench.evaluate("lenet", data / "mnist", runtime=runtime, data=lenet_data, type=type, **options)
        assert (result.check.passed, result.config.precision) == (True, type)
        return result.accuracy.metrics["top1"]

    assert top1("f32", threads=1) == 0.9916
    assert top1("int8", threads=1, calibration=data / "mnist") >= 0.9916 - 0.003
