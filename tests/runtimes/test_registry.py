"""Runtimes from other packages, through the real commands."""

from pathlib import Path

import pytest
from support import cli, cli_json

import armbench


def test_an_added_runtime_works_with_doctor_sweep_and_report_on_a_board(plugins, board):
    findings = {finding["name"]: finding for finding in cli_json("doctor", "--host", board)["findings"]}
    assert "NumPy kernels" in next(f["detail"] for name, f in findings.items() if name.startswith("toy on"))
    report = cli_json("sweep", "logreg", "--runtime", "toy,onnxruntime", "--host", board, "--threads", 1, "--once")
    assert [entry["result"]["check"]["passed"] for entry in report["entries"]] == [True, True]
    (row,) = cli_json("report", "--runtime", "TOY")["results"]
    assert (row["runtime"], row["host"]) == ("toy", board)


def test_one_without_a_profiler_says_so(plugins):
    with pytest.raises(armbench.UsageError, match="toy has no profiler"):
        armbench.profile("logreg", runtime="toy")


def test_an_unknown_name_lists_the_added_ones_too(plugins):
    with pytest.raises(armbench.UsageError, match=r"--runtime must be one of litert, .*, toy, not 'tvm'"):
        armbench.run("logreg", runtime="TVM")


def test_one_that_does_not_load_stops_no_other(tmp_path):
    Path("bad-1.dist-info").mkdir()
    Path("bad-1.dist-info/METADATA").write_text("Name: bad\nVersion: 1\n")
    Path("bad-1.dist-info/entry_points.txt").write_text("[armbench.runtimes]\nbad = no_such_module:RUNTIME\n")
    done = cli("run", "logreg", "--runtime", "bad", status=2, env={"PYTHONPATH": str(tmp_path)})
    assert "no_such_module:RUNTIME, in armbench.runtimes, does not load" in done.stderr
    assert not cli("run", "logreg", "--once", env={"PYTHONPATH": str(tmp_path)}).stderr
