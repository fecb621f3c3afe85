"""Counts of instructions, through every command."""

import csv
import io
import json
import re
from pathlib import Path
from types import SimpleNamespace

import made_up_results as made_up
import pytest
from support import cli, codes, stored, virtual, write_model

import armbench
from armbench.measure.timing.counting import count_after_timing
from armbench.ranking.limits import first_miss, parse_limits
from armbench.results.meters import Meter
from armbench.results.record import Cores, System

LENET_MACS = 2_293_000
CONVOLUTION = "ConvolutionLayer(3, 3, 16, {0}, {0}, PadStrideInfo(1, 1, 1, 1))".format(
    "get_random_accessor(-0.14, 0.14)"
)


def counted(instructions, source="emulator", core="Cortex-A76", **changes):
    counters = {"instructions": instructions, "source": source, "core": core}
    return made_up.result(**{"counters": counters, "test_s": None, "setup_s": None, "first_s": None} | changes)


def test_a_run_gives_a_checked_count_and_no_time_anywhere():
    printed = cli("run", "lenet", "--host", virtual("pi5"), "--once").stdout
    (result,) = stored()
    count = result["counters"]["instructions"]
    assert LENET_MACS / 4 < count < LENET_MACS  # a NEON instruction does four at most
    assert result["counters"] | {"instructions": 0} == {
        "instructions": 0,
        "cycles": None,
        "source": "emulator",
        "core": "Cortex-A76",
        "by_core": {},
        "prompt_instructions": None,
    }
    assert result["check"]["passed"] and (result["procedure"], result["config"]["threads"]) == ("warm", 4)
    system = result["system"]
    assert (system["emulated"], system["dot_product"], system["memory_bytes"]) == (True, True, None)
    assert not any(result[name] for name in ("setup_s", "first_s", "test_s", "processes", "sensors", "peak_rss_bytes"))
    assert codes(result) == {"not-timed"} and not Path("tmp-ck-timer.json").exists()
    assert f"{count:,} instructions" in printed and "latency" not in printed

    table = cli("report").stdout
    assert f"{count:,}" in table and "A count is not a time" in table
    (row,) = csv.DictReader(io.StringIO(cli("report", "--format", "csv").stdout))
    assert row["instructions"] == str(count) and not any(row[name] for name in row if name.endswith("_s"))


@pytest.mark.long
def test_a_runtimes_own_profiler_counts_each_layer():
    check_profile(armbench.profile("lenet", host=virtual("pi5"), runtime="onnxruntime"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("board", "runtime"), [("pi5", "litert"), ("pi4", "armnn"), ("pi4-trixie", "armnn"), ("pi32", "litert")]
)
def test_every_runtime_has_counts_for_each_layer(board, runtime):
    check_profile(armbench.profile("lenet", host=virtual(board), runtime=runtime, threads=2))


def check_profile(result):
    layers = {layer.name: layer for layer in result.profile.layers}
    assert result.check.passed and {(layer.time_s, layer.gflops) for layer in layers.values()} == {(None, None)}
    assert max(layers, key=lambda name: layers[name].instructions) == "conv2"
    assert all(layers[name].instructions > layers[name].macs / 4 for name in ("conv1", "conv2", "ip1"))
    assert 0.9 < sum(layer.instructions for layer in layers.values()) / result.counters.instructions < 1.3


@pytest.mark.slow
def test_one_convolution_in_a_hundred_fails_the_gate_against_a_stored_count():
    before, after = (write_model(f"{n}.py", *[CONVOLUTION] * n, shape="16, 16, 16") for n in (100, 101))
    cli("run", before, "--host", virtual("pi5"), "--results", "baseline")
    (baseline,) = Path("baseline").iterdir()
    line = ("compare", baseline, before, after, "--host", "virtual:pi5", "--fail-slower", "0.5%", "--margin", "0.5%")
    same, more = json.loads(cli(*line, "--json", status=1).stdout)["comparisons"]
    assert (same["verdict"], more["verdict"]) == ("same", "slower")
    assert same["ratio"] == pytest.approx(1, abs=1e-3) and more["ratio"] == pytest.approx(1.01, abs=1e-3)


@pytest.mark.slow
def test_a_sweep_shows_what_the_dot_product_is_worth(data):
    line = ("sweep", "lenet", "--host", f"{virtual('pi4')},{virtual('pi5')}", "--type", "f32,int8", "--runtime=litert")
    line += ("--dataset", data / "mnist", "--limit", 20, "--threads", 1)
    report = json.loads(cli(*line, "--json").stdout)
    assert (report["status"], report["best"]) == ("ok", None)
    assert all(entry["accuracy"]["count"] == 20 for entry in report["entries"])
    pi4_f32, pi4_int8, pi5_f32, pi5_int8 = (entry["result"]["counters"]["instructions"] for entry in report["entries"])
    assert pi5_int8 < 0.6 * pi5_f32 and pi4_int8 > pi4_f32
    printed = cli(*line).stdout
    assert f"{pi5_int8:,}" in printed and "right" in printed and not re.search(r"latency +ratio", printed)


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        (armbench.run, {"period": "33ms"}, "--period is about time"),
        (lambda model, **options: armbench.compare(model, model, **options), {"by": "time"}, "--by instructions"),
    ],
)
def test_what_needs_a_clock_is_refused(command, options, message):
    with pytest.raises(armbench.UsageError, match=message):
        command("logreg", host=virtual("pi5"), **options)


@pytest.mark.parametrize("limits", [("1000s", None), (None, "100GB")])
def test_emulation_never_passes_a_limit(limits):
    parsed = parse_limits({}, None, None, *limits)
    assert first_miss(parsed, made_up.result()) is None
    assert "emulation" in first_miss(parsed, made_up.result(system={"emulated": True}))


@pytest.mark.parametrize(
    ("count", "verdict", "gate"),
    [(970, "faster", "passed"), (1009, "same", "passed"), (1011, "same", "failed"), (1021, "slower", "failed")],
)
def test_counts_get_the_verdicts_and_the_gate_of_times(count, verdict, gate):
    report = armbench.compare(counted(1000), counted(count), fail_slower="1%")
    (comparison,) = report.comparisons
    assert (report.by, comparison.ratio, comparison.verdict, report.gate) == (
        "instructions",
        count / 1000,
        verdict,
        gate,
    )


def test_a_wrong_answer_gets_no_verdict_however_few_its_instructions():
    report = armbench.compare(counted(1000), counted(10, status="wrong"), fail_slower="1%")
    assert (report.status, report.comparisons[0].verdict, report.gate) == ("wrong", None, "inconclusive")


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (counted(1000, config={"runtime_version": "9"}), r"runtime version \(9 against None\)"),
        (counted(1000, config={"runtime": "onnxruntime"}), r"runtime \(onnxruntime against litert\)"),
        (counted(1000, core="Cortex-A72"), r"core \(Cortex-A72 against Cortex-A76\)"),
        (counted(1000, source="pmu"), r"counter \(pmu against emulator\)"),
        (made_up.result(), "holds no count"),
    ],
)
def test_a_stored_count_of_other_code_or_another_core_is_refused(other, message):
    with pytest.raises(armbench.UsageError, match=message):
        armbench.compare(counted(1000), other, by="instructions")


class BigLittle:
    """Stands for an instance on a board with two kinds of core, whose counts tell which core was asked."""

    system = System(cores=[Cores(name="Cortex-A76", cpus=[4, 5]), Cores(name="Cortex-A55", cpus=[0, 1, 2, 3])])
    meter, allowed_cpus, setup_s, threads = Meter.CLOCK, range(6), 0.01, 4
    worker = SimpleNamespace(call=lambda *arguments: None)

    def reload_on_one_thread(self):
        self.threads = 1

    def count_on_core(self, cpu):
        return {"instructions": 100 * self.threads + cpu, "cycles": 50}

    def counters(self, cpus, latency_s=0.001, target="neon"):
        backend = SimpleNamespace(machine=self, cpus=cpus, target=target, threads=self.threads)
        return count_after_timing(self, backend, latency_s, spent_s=10)


def test_each_kind_of_core_is_counted_and_the_runs_own_leads():
    counters = BigLittle().counters([2, 3])
    assert (counters.core, counters.instructions, counters.cycles, counters.source) == ("Cortex-A55", 102, 50, "pmu")
    assert counters.by_core["Cortex-A76"]["instructions"] == 104


def test_a_timed_run_is_not_counted_where_that_would_be_slow_or_meaningless():
    assert BigLittle().counters([4, 5], latency_s=1) is None
    assert BigLittle().counters([4, 5], target="cl") is None
