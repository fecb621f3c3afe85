import csv
import io
import json
import shutil
import tracemalloc
from pathlib import Path

import pytest
from click.testing import CliRunner
from made_up_results import evaluation, many, result, store
from markdown_it import MarkdownIt

from armbench.cli.report import report
from armbench.commands.report import summarise_files
from armbench.support.errors import UsageError


def run(*arguments):
    return CliRunner().invoke(report, [*map(str, arguments)], catch_exceptions=False)


def rows(*arguments):
    return json.loads(run("--json", *arguments).stdout)["results"]


def test_table_hoists_what_all_rows_share():
    store([result(median=52.1e-6), result("vgg16", 1.5, 1, config={"threads": 4}, setup_s=None)])
    shared, _, heading, first, second, *_ = (
        " ".join(line.split()) for line in run("--format", "wide").stdout.splitlines()
    )
    assert shared == "All: machine board-a, runtime litert, target neon, type f32, batch 1"
    assert heading == "date model threads latency 95% interval p90 p99 setup first memory"
    assert first == "2026-01-01 00:00 lenet 1 52.1 µs 50.5 to 54.2 µs 57.3 µs 62.5 µs 521 µs 104 µs 48.1 MB"
    assert second.endswith("1.65 s 1.80 s - 3.00 s 1.55 GB")


@pytest.mark.parametrize(
    ("mark", "change"),
    [
        ("wrong", {"status": "wrong"}),
        ("failed", {"status": "failed", "test_s": None, "check": None}),
        ("emulated", {"system": {"emulated": True}}),
        ("shared", {"sensors": {"other_timings": 1}}),
        ("throttled", {"sensors": {"throttled": True}}),
        ("under-voltage", {"sensors": {"under_voltage": True}}),
        ("fallback", {"config": {"fallback": True}}),
        ("cold", {"procedure": "once"}),
        ("unchecked", {"check": {"passed": None}}),
        ("busy", {"warnings": [{"code": "other-load", "message": "", "remedy": ""}]}),
        ("weak-check", {"warnings": [{"code": "weak-check", "message": "", "remedy": ""}]}),
        ("other-precision", {"warnings": [{"code": "other-precision", "message": "", "remedy": ""}]}),
        ("partial-fallback", {"warnings": [{"code": "outside-delegate", "message": "", "remedy": ""}]}),
        ("synthetic", {"model": {"weights": "synthetic"}}),
    ],
)
def test_marks_are_in_every_format(mark, change):
    store([result("clean"), result("doubted", minute=1, **change)])
    assert [row["marks"] for row in rows()] == [[], [mark]]
    for form in ("table", "wide", "csv", "markdown"):
        lines = run("--format", form).stdout.splitlines()
        assert [mark in line for line in lines if "clean" in line or "doubted" in line] == [False, True]
    assert [row["model"] for row in rows("--mark", mark)] == ["doubted"]
    assert [row["model"] for row in rows("--no-mark", mark)] == ["clean"]
    assert len(rows("--no-mark", "doubtful")) == (2 if mark == "synthetic" else 1)


@pytest.mark.parametrize(
    ("options", "models"),
    [
        ("--model VGG*", ["vgg16"]),
        ("--model lenet,vgg16 --runtime tflite", ["lenet"]),
        ("--host jetson --host other", ["vgg16"]),
        ("--host aarch64", ["lenet", "vgg16"]),
        ("--type QASYMM8", ["vgg16"]),
        ("--status wrong", []),
        ("--since 2026-01-02", ["vgg16"]),
        ("--since 2026-01-01T00:00Z", ["lenet", "vgg16"]),
        ("--since 9999w", ["lenet", "vgg16"]),
    ],
)
def test_filters(options, models):
    other = {"model": {"type": "int8"}, "config": {"runtime": "armnn"}, "system": {"host": "jetson"}}
    store([result(), result("vgg16", minute=2000, **other)])
    assert [row["model"] for row in rows(*options.split())] == models


def test_accuracy_joins_only_the_same_network_in_the_same_place():
    int8 = {"type": "int8", "artifact_sha256": "a"}
    joined = [{}, {"config": {"threads": 4}}, {"model": int8}]
    apart = [
        {"model": {"weights_sha256": "other"}},
        {"model": {"type": "f16"}},
        {"model": int8 | {"artifact_sha256": "calibrated otherwise"}},
        {"config": {"runtime": "armnn"}},
        {"config": {"target": "cl"}},
        {"system": {"host": "other"}},
        {"status": "wrong"},
    ]
    store(result(minute=i, **change) for i, change in enumerate(joined + apart))
    store([evaluation(), evaluation(top1=0.5, count=10, minute=1), evaluation(top1=0.98, minute=2, model=int8)])
    assert [row["quality"] for row in rows("--kind", "run")] == [0.99, 0.99, 0.98] + [None] * len(apart)


def test_damaged_files_are_named_and_copies_count_once():
    store([result()])
    shutil.copytree("results", "results/copy")
    Path("results/cut.json").write_text('{"schema": 1')
    Path("results/.abc.partial").write_text("{")
    done = run("--json")
    document = json.loads(done.stdout)
    assert (len(document["results"]), len(document["skipped"])) == (1, 1)
    assert "cut.json" in done.stderr and "cut.json" in document["skipped"][0]


def test_other_tools_files_share_the_table(data):
    lines = run(store([result()]), data / "ck-timer", data / "mlperf", "--format", "wide").stdout.splitlines()
    conv, rpi4 = (next(" ".join(line.split()) for line in lines if name in line) for name in ("conv-caffe", "rpi4"))
    assert conv.endswith("13.7 ms - - - 117 µs - - imported")
    assert rpi4.endswith("432 ms - 448 ms 481 ms - - - imported, unverified")


@pytest.mark.parametrize("name", ["=cmd()", "+1", "-1", "@a", "\t=a"])
def test_a_formula_stays_text_in_csv(name):
    store([result(name, first_s=None)])
    (row,) = csv.DictReader(io.StringIO(run("--format", "csv").stdout))
    assert (row["model"], row["first_s"], row["test_s"]) == ("'" + name.replace("\t", " "), "", "0.002")


def test_a_timing_takes_scores_on_labels_before_fidelity_on_more_samples():
    fidelity = result(minute=2, kind="eval", test_s=None, accuracy={"count": 5000, "metrics": {"agreement": 0.5}})
    rows = summarise_files([store([result(), evaluation(minute=1), fidelity])]).rows
    assert [(row.metric, row.quality) for row in rows] == [("top1", 0.99), ("top1", 0.99), ("agreement", 0.5)]


def test_markup_stays_text_in_markdown_and_the_terminal():
    store([result("<script>|*a*_b_[c](d)`e`\x1b[2J\n")])
    html = MarkdownIt().enable("table").render(run("--format", "markdown").stdout)
    assert "<td>&lt;script&gt;|*a*_b_[c](d)`e` [2J</td>" in html
    run("-o", "table.txt")
    assert "\x1b" not in Path("table.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "start"), [("a b/r.CSV", "date,"), ("r.md", "All: "), ("r.json", "{")])
def test_format_follows_the_suffix(name, start):
    assert run("--results", store([result()], "store"), "-o", name).stdout == ""
    assert Path(name).read_text(encoding="utf-8").startswith(start)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("gone", "cannot read gone"),
        ("--results gone", "no results in gone yet"),
        ("--since yesterday", "--since takes a date"),
        ("--no-mark throtled", "Did you mean 'throttled'"),
        ("-o r.pdf", "cannot tell the format"),
        ("--json --format csv", "cannot share"),
        ("-o results/run-000000.json", "never overwritten"),
        ("bad.json", "no result in bad.json could be read"),
    ],
)
def test_bad_usage(options, message):
    store([result()])
    Path("bad.json").touch()
    with pytest.raises(UsageError, match=message):
        run(*options.split())


def test_raw_samples_are_not_kept():
    def kept(samples):
        folder = store(many(30, samples), str(samples))
        tracemalloc.start()
        summary = summarise_files([folder], details=True)
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert len(summary.entries) == 30
        return size

    few = kept(20)
    assert kept(2000) < few + 100_000  # the samples would take 2 MB


def test_only_the_newest_of_a_configuration_keeps_its_detail():
    store([result(minute=1), result(minute=2), result(minute=3, status="failed", test_s=None)])
    assert [bool(entry.detail) for entry in summarise_files(["results"], details=True).entries] == [False, True, False]


def test_mlperf_scenarios_are_told_apart_in_a_column_of_their_own():
    def test(minute, scenario):
        facts = {"scenario": scenario, "mode": "performance", "loadgen": "6", "metric": "", "official_settings": True}
        return result(minute=minute, kind="mlperf", mlperf=facts)

    store([test(0, "Offline"), test(1, "SingleStream")])
    lines = run("--format", "csv").stdout.splitlines()
    assert [row["scenario"] for row in csv.DictReader(lines)] == ["Offline", "SingleStream"]
    assert "SingleStream" in run().stdout
