"""Oclgrind interprets the kernels, and reports every access out of bounds and every race."""

import shutil
import subprocess
import sys

import opencl_cases
import pytest
from opencl_cases import CASES, FULL, KINDS
from support import missing


def under_oclgrind(kind, spare, *cases):
    opencl_cases.worker()
    if not shutil.which("oclgrind"):
        missing("oclgrind")
    checks = ["--data-races", "--uniform-writes", "--max-wgsize", "6"]
    script = [sys.executable, "-W", "ignore", opencl_cases.__file__, kind, str(spare), *cases]
    return subprocess.run(["oclgrind", *checks, *script], capture_output=True, text=True)


@pytest.mark.parametrize("kind", KINDS if FULL else ["mali", "avx2"])
def test_no_access_is_out_of_bounds_and_none_races(kind):
    run = under_oclgrind(kind, KINDS[kind]["vector_width"] - 1, *CASES, "small_buffers")
    assert run.stderr == ""
    assert run.stdout == "checked on Oclgrind Simulator, in work-groups of 6\n"


def test_oclgrind_notices_when_buffers_lack_their_spare_floats():
    assert "Invalid read" in under_oclgrind("mali", 0, "windows").stderr
