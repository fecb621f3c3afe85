"""Oclgrind interprets the kernels, and reports every access out of bounds, every race and every misuse of the API."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import test_opencl_ops
from support import missing
from test_opencl_ops import CASES, FULL, KINDS


def findings(kind, spare, *cases):
    test_opencl_ops.worker()
    if not shutil.which("oclgrind"):
        missing("oclgrind")
    checks = ["--data-races", "--uniform-writes", "--check-api", "--max-wgsize", "6", "--log", "findings.log"]
    script = [sys.executable, test_opencl_ops.__file__, kind, str(spare), *cases]
    run = subprocess.run(["oclgrind", *checks, *script], capture_output=True, text=True)
    return run, Path("findings.log").read_text()


@pytest.mark.parametrize("kind", KINDS if FULL else ["mali", "avx2"])
def test_no_access_is_out_of_bounds_and_none_races(kind):
    run, log = findings(kind, KINDS[kind]["vector_width"] - 1, *CASES, "small_buffers")
    assert log == ""
    assert run.stdout == "checked on Oclgrind Simulator, in work-groups of 6\n", run.stderr


def test_oclgrind_notices_when_buffers_lack_their_spare_floats():
    assert "Invalid read" in findings("mali", 0, "windows")[1]
