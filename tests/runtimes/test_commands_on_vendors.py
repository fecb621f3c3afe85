"""OpenVINO, MNN and ncnn, in the commands that the conformance suite does not reach."""

import pytest
from support import cli_json

import armbench

OWN_FILES = {"openvino": "a.xml", "mnn": "a.mnn", "ncnn": "a.param"}
pytestmark = [pytest.mark.slow, pytest.mark.parametrize(("runtime", "name"), OWN_FILES.items())]


def test_its_own_files_go_to_a_board(runtime, name, board, seven):
    armbench.run("lenet", input=seven, save_output="y.npy", once=True)
    armbench.export("lenet", name)
    result = armbench.run(name, host=board, input=seven, expect="y.npy", threads=1, once=True)
    assert (result.config.runtime, result.check.passed) == (runtime, True)


def test_loadgen_drives_it(runtime, name):
    flags = ["--scenario", "SingleStream", "--duration", "0", "--threads", "1", "-o", "out"]
    result = cli_json("mlperf", "lenet", "--runtime", runtime, *flags)
    assert (result["status"], result["config"]["runtime"], result["check"]["passed"]) == ("ok", runtime, True)
