"""What a CI job relies on: exit statuses, and Markdown for a pull request."""

import shutil
import subprocess

import numpy as np
import pytest
from markdown_it import MarkdownIt
from support import PYTHONS, ROOT, cli, cli_json, missing, write_model

import armbench

SCRIPTED = ["logreg", "--runtime", "scripted", "--runtime-option", "ms=2", "--processes", 1]


@pytest.mark.parametrize(
    ("limit", "gate"),
    [
        ("--max-latency=p99:3ms", "passed"),
        ("--max-latency=1ms", "failed"),
        ("--max-memory=1MB", "failed"),
        ("--max=latency=3ms", "passed"),
        ("--max=test_s=0.001", "failed"),
        ("--max=memory=1GB", "passed"),
        ("--min=p90_s=1s", "failed"),
    ],
)
def test_a_run_that_misses_a_limit_exits_with_1_and_is_still_stored_as_sound(plugins, limit, gate):
    result = cli_json("run", *SCRIPTED, limit, status=int(gate == "failed"))
    assert (result["status"], result["gate"]) == ("ok", gate)


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("--max=latency=33", "--max must be a time with its unit"),
        ("--max=speed=3", "'speed' is none of this run's measurements: test_s, p90_s"),
        ("--max=missed=1%", "'missed' is none of this run's measurements"),
        ("--max=33ms", "--max must be NAME=VALUE"),
    ],
)
def test_a_limit_that_is_unclear_is_refused(limit, message):
    assert message in cli("run", "logreg", limit, status=2).stderr


def test_a_limit_on_missed_deadlines_and_on_the_hot_latency(plugins):
    paced = armbench.run("logreg", period="1us", processes=1, runs=5, max="missed=1%")
    assert (paced.measurements["missed"].value, paced.gate) == (1, "failed")
    hot = armbench.run("logreg", runtime="scripted", runtime_option="ms=2", sustain=0.05, max={"hot_s": "3ms"})
    assert (hot.measurements["hot_s"].value, hot.gate) == (pytest.approx(0.002), "passed")


def dense(name, sign):
    np.save(f"{name}.npy", sign * np.random.default_rng(0).normal(size=(40, 8)))
    return write_model(
        f"{name}.py", f"FullyConnectedLayer(40, get_weights_accessor('.', '/{name}.npy'), None)", shape="8"
    )


def test_negated_weights_fail_the_gate_on_answers_and_int8_passes_it():
    candidates = [f"{dense('before', 1)} --type int8 --runtime onnxruntime", "before.py", dense("negated", -1)]
    report = armbench.compare(*candidates, processes=1, same_answers=True)
    assert [comparison.answers.passed for comparison in report.comparisons] == [True, False]
    assert (report.status, report.gate) == ("ok", "failed")


def test_the_gate_on_answers_needs_models_with_the_same_inputs():
    with pytest.raises(armbench.UsageError, match="take the same inputs"):
        armbench.compare("lenet", dense("other", 1), same_answers=True)


@pytest.mark.parametrize(("command", "more"), [("compare", ["--same-answers"]), ("sweep", [])])
def test_markdown_has_a_table_in_which_a_models_name_stays_text(command, more):
    names = [dense("a", 1), shutil.copy("a.py", "<b>|*x*.py")]
    text = cli(command, *names, "--processes", 1, "--format", "markdown", *more).stdout
    html = MarkdownIt("commonmark").enable("table").render(text)
    assert html.count("<tr>") == 3
    assert "&lt;b&gt;|*x*.py" in html and "<b>" not in html and "<em>" not in html


def test_the_example_workflow_passes_actionlint():
    actionlint = shutil.which("actionlint") or shutil.which(PYTHONS / "actionlint" / "bin" / "actionlint")
    if not actionlint:
        missing("actionlint, which tools/test-pythons installs")
    subprocess.run([actionlint, ROOT / "examples" / "github-workflow.yml"], check=True)
