"""What each command prints fits the screen, keeps its figures whole, and carries its doubts."""

import re

import pytest
from click.testing import CliRunner
from made_up_results import evaluation, many, profile, result, store
from rich.cells import cell_len

from armbench.cli import commands
from armbench.cli.report import report
from armbench.reporting import comparison as of_comparison
from armbench.reporting import sweep as of_sweep
from armbench.reporting.run_lines import labelled
from armbench.reporting.table import Table
from armbench.results.record import Loss, Notice
from armbench.results.reports import Choice, Comparison, ComparisonReport, Entry, SweepReport
from armbench.views.markdown import as_markdown
from armbench.views.terminal import result as screen
from armbench.views.terminal.layout import plain, put, shortened

BUSY = {"code": "other-load", "message": "Other programs ran.", "remedy": "Stop them."}
LINE = "armbench run models/detector.onnx --host pi@board.local"
INT8 = "--type int8 --calibration pictures/for/calibration"


@pytest.fixture(params=[80, 100])
def width(request, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(request.param))
    return request.param


def fitting(text, width):
    """Its lines. A command or a path may be longer, so that it can be copied."""
    lines = text.splitlines()
    assert [line for line in lines if line != line.rstrip()] == []
    assert [line for line in lines if cell_len(line) > width and not line.startswith(("Best: ", "File "))] == []
    return lines


def row_of(lines, label):
    """With the remark that may stand under it."""
    (place,) = [index for index, line in enumerate(lines) if line.strip().startswith(label)]
    under = lines[place + 1] if lines[place + 1].lstrip().startswith("^") else ""
    return " ".join(f"{lines[place]} {under}".replace("^", "").split())


def a_sweep():
    def entry(options, median, ratio, changes=None, **more):
        interval = None if ratio == 1 else (ratio * 0.9, ratio * 1.1)
        timed = result(median=median, **changes or {})
        return Entry(command=f"{LINE} {options}", result=timed, ratio=ratio, ci95=interval, **more)

    flattered = [Notice("calibrated-on-scored", "It was calibrated on what is scored.", "Use others.")]
    scored = {"accuracy": evaluation().accuracy, "front": True}
    entries = [
        entry(f"--runtime onnxruntime {INT8} --threads 4", 0.01, 1, scoring_warnings=flattered, **scored),
        entry("--runtime onnxruntime --type f32 --threads 4", 0.02, 2, {"warnings": [BUSY]}, **scored),
        entry("--runtime litert --type f32 --threads 4", 0.03, 3, {"status": "wrong"}, reason="its answer is wrong"),
        entry(f"--runtime armnn {INT8} --threads 1", 9.5, 950, {"sensors": {"throttled": True}}),
        Entry(command=f"{LINE} --runtime armnn --type f32 --threads 4", reason="Arm NN cannot use 4 threads"),
    ]
    best = Choice(command=entries[0].command, artifact="model.onnx")
    return SweepReport(status="ok", error=None, entries=entries, best=best, warnings=[])


def test_a_sweep_fits_and_each_row_has_its_marks(width, capsys):
    put(*of_sweep.blocks(a_sweep()))
    lines = fitting(capsys.readouterr().out, width)
    assert row_of(lines, "onnxruntime int8").endswith("10.0 ms 1.00 58.0 MB 99.00% best, front, doubtful-quality")
    assert row_of(lines, "onnxruntime f32").endswith("20.0 ms 2.00 1.80 to 2.20 68.0 MB 99.00% front, busy")
    assert row_of(lines, "litert").endswith("wrong, its answer is wrong")
    assert row_of(lines, "armnn int8").endswith("9.50 s 950 855 to 1045 9.55 GB throttled")
    assert "That result is marked doubtful-quality." in lines
    assert any("It was calibrated on what is scored." in line for line in lines)


@pytest.mark.parametrize(
    ("loss", "words"),
    [
        (Loss(value=0.02, ci95=(0.01, 0.03)), "a loss of 2.00 points (1.00 to 3.00)"),
        (Loss(value=0.001, ci95=(-0.002, 0.004)), "no clear loss, and at most 0.40 points"),
        (Loss(value=-0.02, ci95=(-0.03, -0.01)), "a gain of 2.00 points (1.00 to 3.00)"),
        (Loss(value=1), "too few samples to show a loss"),
    ],
)
def test_a_sweep_claims_only_the_loss_that_its_samples_show(loss, words, capsys):
    sweep = a_sweep()
    sweep.best.loss = {"top1": loss}
    put(*of_sweep.blocks(sweep))
    assert f"Against f32's top-1, the best has {words}." in capsys.readouterr().out


def test_a_sweep_in_markdown_has_the_same_marks():
    rows = [
        line for line in as_markdown(of_sweep.blocks(a_sweep())).splitlines() if re.search(r"\| [\d.]+ m?s \|", line)
    ]
    remarks = [row.split("|")[-2].strip() for row in rows]
    assert remarks == ["best, front, doubtful-quality", "front, busy", "wrong, its answer is wrong", "throttled"]


def test_a_comparison_fits_and_explains_each_mark_once(width, capsys):
    results = [result(warnings=[BUSY]), result(median=0.004, sensors={"throttled": True})]
    slower = Comparison(candidate=f"{LINE} --runtime onnxruntime {INT8}", ratio=2, ci95=(1.9, 2.1), verdict="slower")
    known = {"status": "ok", "error": None, "margin": 0.02, "sets": 5, "gate": None, "warnings": []}
    known["values"] = [0.002, 0.004]
    comparison = ComparisonReport(baseline=f"{LINE} --runtime litert", comparisons=[slower], results=results, **known)
    put(*of_comparison.blocks(comparison))
    lines = fitting(capsys.readouterr().out, width)
    assert row_of(lines, "litert") == "litert 2.00 ms baseline busy"
    assert row_of(lines, "onnxruntime") == "onnxruntime int8 4.00 ms 2.000 1.900 to 2.100 slower throttled"
    explained = [line.split(":")[0] for line in lines if line.startswith(("busy:", "throttled:"))]
    assert explained == ["throttled"] and "warning  [busy] Other programs ran. Stop them." in lines
    assert "| busy |" in as_markdown(of_comparison.blocks(comparison))


def test_a_run_fits_and_calls_its_figure_latency(width, capsys):
    screen.show(result("a_long_name_" * 9, warnings=[BUSY], check={"passed": None, "detail": "it was not asked for"}))
    lines = fitting(capsys.readouterr().out, width)
    assert row_of(lines, "latency").startswith("latency 2.00 ms 1.94 ms to 2.08 ms")
    assert row_of(lines, "marks") == "marks busy, unchecked"


def test_a_report_of_every_kind_fits_with_no_empty_row(width):
    device = {"runtime": "opencl", "target": "cl", "device": "cpu-skylake-avx512-AMD EPYC 9R14 96-Core Processor"}
    store([*many(40), evaluation(), profile(), result("模型" * 30, minute=1, config=device, warnings=[BUSY])])
    text = CliRunner().invoke(report).stdout
    lines = fitting(text, width)
    assert [line.split()[0] for line in lines if re.search("latency  |samples|their sum", line)] == [
        "timings",
        "quality",
        "profiles",
    ]
    assert sum(bool(re.search(r"\d [mµ]?s +[\d.]+ (.?s )?to ", line)) for line in lines) == 41
    assert "".join(text.split()).count("9R14") == 1


def test_a_pipe_gets_100_columns(monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    store(many(40))
    assert max(map(len, fitting(CliRunner().invoke(report).stdout, 100))) > 80


def test_models_with_other_metrics_get_a_table_each(width):
    found = {"count": 50, "metrics": {"map": 0.25}}
    detector = [result("yolo", minute=2), result("yolo", minute=3, kind="eval", test_s=None, accuracy=found)]
    store([result(), evaluation(minute=1), *detector])
    headers = [line for line in CliRunner().invoke(report).stdout.splitlines() if line.startswith("timings")]
    assert [header.split()[-1] for header in headers] == ["top-1", "mAP"]


@pytest.mark.parametrize("count", [500, 1000])
def test_scores_on_unlike_samples_say_so(count):
    int8 = {"model": {"type": "int8"}}
    store([result(), result(minute=1, **int8), evaluation(minute=2), evaluation(minute=3, count=count, **int8)])
    lines = CliRunner().invoke(report, ["results"]).stdout.splitlines()
    header = next(line for line in lines if line.startswith("timings"))
    assert header.endswith("samples" if count == 500 else "top-1")


def test_a_narrow_screen_never_cuts_a_figure():
    table = Table(("name", "count"), [("some words that have to wrap", "1,234,567,890")])
    assert "1,234,567,890" in plain([table], 20).split()


def test_shortened_names_stay_apart():
    names = [f"Net/Net/Conv2d_{i}_depthwise/Relu6;Net/Net/Conv2d_{i}_depthwise/BatchNorm_Fold/bias" for i in range(12)]
    for room in (20, 25, 32, 50):
        short = shortened(names, room)
        assert len(set(short.values())) == 12
        assert all(len(name) <= room or name in names for name in short.values())
    assert shortened(names, 25)[names[3]] == "...nv2d_3_depthwise/Relu6"
    assert shortened(names, 30)[names[3]] == ".../Conv2d_3_depthwise/Relu6"


def test_labels_keep_what_tells_lines_apart():
    labels = labelled([f"{LINE} --threads 1", f"{LINE} {INT8} --threads 1", f"{LINE} --threads 4 --period 33ms"])
    assert labels.own == ["1 thread", "int8 1 thread", "4 threads --period 33ms"]
    assert labels.notes == ["Every int8 row has --calibration pictures/for/calibration."]


def test_an_empty_column_is_left_out():
    assert plain([Table(("after", "CPU", "latency"), [("1 s", "", "2 ms")])], 80) == "after  latency\n1 s       2 ms\n"


def test_a_name_is_shortened_before_a_word_is_broken():
    table = Table(("layer", "op"), [("a_layer_with_a_long_name", "DEPTHWISE_CONV_2D")], words=(1,), names=(0,))
    assert plain([table], 33).splitlines()[1].split() == ["a_l...ong_name", "DEPTHWISE_CONV_2D"]


def test_the_list_of_commands_cuts_no_sentence():
    listed = CliRunner().invoke(commands, ["--help"], terminal_width=78).stdout.partition("Commands:")[2]
    assert "..." not in listed and "slower or the same." in " ".join(listed.split())


def test_a_sweep_in_markdown_names_its_bundle():
    sweep = a_sweep()
    sweep.best.bundle = "best"
    assert "Bundle: best" in as_markdown(of_sweep.blocks(sweep))


def test_a_commands_options_do_not_list_its_arguments():
    assert CliRunner().invoke(commands, ["run", "--help"]).stdout.partition("Options:")[2].split()[0].startswith("--")
