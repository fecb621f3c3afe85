"""helpers/plugins/toy_workload measures inferences a second. With N threads, one takes the Nth of 4 ms and 2 ms."""

from pathlib import Path

import pytest
from support import cli, cli_json

import armbench

pytestmark = pytest.mark.usefixtures("plugins")
RATE = ("--workload", "rate", "--runtime", "scripted", "--runtime-option", "ms=4/2", "--processes", 3)


@pytest.mark.parametrize(("least", "gate"), [(240, "passed"), (260, "failed")])
def test_run_stores_its_measurement_and_takes_a_limit_on_it(least, gate):
    result = cli_json("run", "logreg", *RATE, "--threads", 1, "--min", f"rate={least}", status=int(gate == "failed"))
    rate = {"value": pytest.approx(250), "ci95": pytest.approx([250, 250]), "unit": "/s", "better": "higher"}
    assert (result["measurements"]["rate"], result["gate"]) == (rate, gate)
    assert result["test_s"]["median"] == result["measurements"]["test_s"]["value"] == pytest.approx(0.004)


def test_compare_calls_more_better_and_gates_on_less():
    report = cli_json("compare", "logreg --threads 2", "logreg --threads 1", *RATE, "--fail-slower", "5%", status=1)
    (comparison,) = report["comparisons"]
    assert (report["by"], comparison["ratio"], comparison["verdict"]) == ("rate", pytest.approx(0.5, rel=0.01), "worse")


def test_a_sweep_and_a_report_rank_the_higher_first(scripted_sweep):
    screen = scripted_sweep("logreg", *RATE, "--threads", "1,2", "--by", "rate", "--min", "rate=100")
    assert "--threads 2" in screen.splitlines()[0] and "'1 thread', has 0.50 times (" in screen
    assert "500 /s" in cli("report", env={"PYTHONPATH": ""}).stdout  # which needs no plugin
    armbench.report(output="report.html")
    assert '"standing":"Best rate"' in Path("report.html").read_text()
    assert "rate is below 300 /s" in cli("sweep", "logreg", *RATE, "--threads", 1, "--min", "rate=300", status=1).stdout


def test_an_unknown_workload_is_refused_with_those_that_there_are():
    assert "They are rate" in cli("run", "logreg", "--workload", "other", status=2).stderr
