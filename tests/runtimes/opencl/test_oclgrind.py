"""Oclgrind interprets the kernels, and reports every access out of bounds and every race."""

import shutil

import pytest
from opencl_cases import CASES, FULL, KINDS, check_under
from support import missing


def under_oclgrind(kind, type, spare, *cases):
    if not shutil.which("oclgrind"):
        missing("oclgrind")
    return check_under(["oclgrind", "--data-races", "--uniform-writes", "--max-wgsize", "6"], kind, type, spare, *cases)


def assert_clean(kind, type, *cases):
    run = under_oclgrind(kind, type, 4 * (KINDS[kind]["vector_width"] - 1), *cases)
    assert run.stderr == ""
    assert run.stdout == "checked on Oclgrind Simulator, in work-groups of 6\n"


def test_a_sample_of_the_kernels_is_clean():
    assert_clean("mali", "f32", "separable", "encoder")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "type"),
    [(kind, type) for kind in KINDS for type in ("f32", "f16")] if FULL else [("mali", "f16"), ("avx2", "f32")],
)
def test_no_access_is_out_of_bounds_and_none_races(kind, type):
    assert_clean(kind, type, *CASES, "small_buffers")


def test_oclgrind_notices_when_buffers_lack_their_spare_bytes():
    assert "Invalid read" in under_oclgrind("mali", "f32", 0, "separable").stderr
