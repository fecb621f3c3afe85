"""--delegate, with a real external delegate that takes only SOFTMAX."""

import shutil
import subprocess

import pytest
from support import ROOT, codes, missing

import armbench
from armbench.support.errors import UnsupportedError


@pytest.fixture(scope="module")
def delegate(tmp_path_factory):
    if not shutil.which("gcc"):
        missing("gcc")
    library = tmp_path_factory.mktemp("a delegate") / "libsoftmax.so"
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-o", library, ROOT / "tests" / "helpers" / "delegate.c", "-lm"], check=True
    )
    return str(library)


def test_its_share_is_recorded_and_xnnpack_is_off(delegate):
    result = armbench.run("lenet", delegate=delegate, once=True)
    assert result.check.passed and "partial-fallback" in codes(result)
    assert (result.config.kernels, result.config.delegated_share) == ("libsoftmax.so and LiteRT's own", 1 / 8)
    with pytest.raises(UnsupportedError, match="--strict"):
        armbench.run("lenet", delegate=delegate, once=True, strict=True)


def test_options_reach_it_and_its_answer_is_checked(delegate):
    assert armbench.run("lenet", delegate=delegate, once=True, runtime_option={"gain": "0.5"}).status == "wrong"
    with pytest.raises(UnsupportedError, match="the only option is gain"):
        armbench.run("lenet", delegate=delegate, once=True, runtime_option={"loss": "1"})


def test_one_that_takes_nothing_is_a_failure_and_not_a_cpu_timing(delegate, data):
    result = armbench.run(data / "tflite/hello_world_float.tflite", delegate=delegate, once=True)
    assert (result.status, result.test_s) == ("failed", None) and "took none" in result.error


def test_a_missing_library_is_named():
    with pytest.raises(UnsupportedError, match=r"cannot load the delegate no-such\.so"):
        armbench.run("logreg", delegate="no-such.so", once=True)


def test_a_delegate_is_not_recorded_as_the_target_that_was_asked_for(delegate):
    result = armbench.run("lenet", delegate=delegate, target="tensorrt", once=True)
    assert (result.config.target_requested, result.config.target) == ("tensorrt", "delegate")
    assert "target-unknown" in codes(result)
