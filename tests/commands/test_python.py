"""The API in a program or a notebook: values in place of files, and what comes back."""

import re
import shlex
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from onnx import numpy_helper, parser
from PIL import Image
from support import cli_json, codes, stored, write_model

import armbench

W = np.random.default_rng(0).standard_normal((4, 3), np.float32)
X = np.float32([[1, -2, 3, 0.5], [0, 1, 0, -1]])


def proto(weights=W, name="tiny"):
    graph = "g (float[n, 4] x) => (float[n, 3] y) { y = MatMul(x, w) }"
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    model.graph.name = name
    return model


class Cells(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        self.texts.append(text)


def test_a_proto_and_an_array_go_in_and_arrays_come_out_and_the_command_repeats_it():
    result = armbench.run(proto(), input=X, once=True)
    np.testing.assert_allclose(result.outputs["y"], X @ W, rtol=1e-5)
    assert (result.model.name, result.model.batch, result.check.passed) == ("tiny", 2, True)
    assert "outputs" not in stored()[0] and len(result.command) < 400
    assert cli_json(*shlex.split(result.command)[1:])["identity"] == result.to_dict()["identity"]
    assert armbench.load_results()[0].outputs is None


def test_the_identity_holds_the_content():
    def identity(model, x):
        return armbench.run(model, input=x, once=True, runtime="litert").identity

    first = identity(proto(), X)
    assert identity(proto(), np.asfortranarray(X)).input_sha256 == first.input_sha256
    assert identity(proto(), {"x": X + 1}).input_sha256 != first.input_sha256
    assert identity(proto(-W), X).network != first.network


def test_a_dataset_and_a_calibration_may_be_arrays():
    samples = np.random.default_rng(1).standard_normal((40, 4), np.float32)
    labels = (samples @ W).argmax(1)
    labels[:10] = (labels[:10] + 1) % 3
    assert armbench.evaluate(proto(), (samples, labels)).accuracy.metrics["top1"] == 0.75
    feeds = [{"x": sample[None]} for sample in samples]
    result = armbench.run(proto(), type="int8", calibration=feeds, input=samples[:1], runtime="onnxruntime", once=True)
    assert result.check.passed and "uncalibrated" not in codes(result)


def test_weights_a_picture_and_labels_may_be_values():
    accessors = "get_weights_accessor(data_path, '/net/fc_w.npy'), get_weights_accessor(data_path, '/net/fc_b.npy')"
    model = write_model("m.py", f"FullyConnectedLayer(3, {accessors})", shape="1, 1, 3")
    data, names = {"fc_w": np.eye(3), "fc_b": np.zeros(3)}, ["red", "green", "blue"]
    for picture in (np.uint8([[[0, 200, 9]]]), Image.new("RGB", (4, 4), (0, 200, 9))):
        best = armbench.run(model, data=data, image=picture, labels=names, once=True).predictions[0]
        assert (best.label, best.score) == ("green", 200)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input": [[1, 2], [3]]}, "input is not one array"),
        ({"input": {"x": ["a"]}}, "'x' in input must be a path or numbers"),
        ({"input": np.zeros((1, 5))}, r"has shape \(1, 5\), but the model's input is \(1, 4\)"),
        ({"image": np.zeros((4, 4, 3))}, "a picture is uint8"),
        ({"data": {"../w": W}}, "data must be a path, or a dict"),
        ({"calibration": [{"x": X}, {"z": X}]}, "must have the same names"),
    ],
)
def test_a_value_that_will_not_do_is_named(options, message):
    with pytest.raises(armbench.UsageError, match=message):
        armbench.run(proto(), **options)


def test_a_proto_without_its_weights_and_what_is_no_model_are_refused():
    model = proto()
    model.graph.initializer[0].data_location = 1
    with pytest.raises(armbench.UsageError, match="weights are in other files"):
        armbench.run(model)
    with pytest.raises(armbench.UsageError, match=r"a model is a name, .* not ndarray"):
        armbench.run(X)


def test_a_sweep_and_a_comparison_fit_on_a_screen_and_draw_as_tables():
    sweep = armbench.sweep(proto(), input=X, runtime=["litert", "onnxruntime"], threads=1, processes=2, runs=3)
    result = sweep.entries[0].result
    comparison = armbench.compare(result, sweep.entries[1].result)
    for record in (sweep, comparison, result, sweep.best, sweep.entries[0], result.processes[0], result.system):
        assert len(repr(record)) < 2500 and repr(record).count("\n") < 24
    for record, rows, word in ((sweep, 2, "best"), (comparison, 2, "baseline"), (result, 1, "tiny")):
        cells = Cells(record._repr_html_().partition("</table>")[0])  # a warning would make another
        assert cells.tags.count("tr") == 1 + rows and word in repr(record)
        assert any(word in text.split(", ") for text in cells.texts)  # marks may share its cell
    for entry in sweep.entries:  # what the machine's load has added
        entry.result.warnings, entry.result.sensors = [], None
    assert repr(replace(sweep, entries=sweep.entries * 500, warnings=[])).count("\n") < 24


def test_a_profile_shows_its_layers_slowest_first():
    result = armbench.profile("lenet", runs=2)
    texts, layers = Cells(result._repr_html_()).texts, result.profile.layers
    assert texts[4] == max(layers, key=lambda layer: layer.share).name and all(one.name in texts for one in layers)


def test_users_text_stays_text_and_marks_are_shown():
    result = armbench.run("logreg", once=True)
    name = "<script>alert(1)</script> & \x1b[31m"
    result.model.name, result.error, result.status = name, "<img src=x>", "failed"
    cells = Cells(result._repr_html_())
    assert not {"script", "img"} & set(cells.tags) and name.replace("\x1b", " ") in cells.texts
    assert "\x1b" not in repr(result) and re.search(r"failed, (shared, )?cold", repr(result))


def test_results_come_back_from_the_store_as_records_rows_and_files():
    with pytest.raises(armbench.UsageError, match="no results in results yet"):
        armbench.report()
    made = [armbench.run("logreg", once=True, threads=threads) for threads in (1, 2)]
    with pytest.raises(armbench.UsageError, match="files or folders, not by list"):
        armbench.report(made)
    Path("results/bad.json").write_text("{")
    with pytest.warns(UserWarning, match=r"bad\.json") as caught:
        assert {result.to_json() for result in armbench.load_results()} == {result.to_json() for result in made}
    assert caught[0].filename == __file__
    report = armbench.report(threads=2, runtime=["tflite"], output="table.csv")
    assert [(row["threads"], row["test_s"]) for row in report.rows] == [(2, made[1].test_s.median)]
    assert len(Path("table.csv").read_text().splitlines()) == 2 and len(report.skipped) == 1
    assert Cells(report._repr_html_()).tags.count("tr") == 2 and "logreg" in repr(report)
    for path in Path("results").glob("*.json"):
        with pytest.raises(armbench.UsageError, match=r"(?i)choose another name"):
            armbench.report(output=path)


def test_doctor_takes_a_machine():
    with pytest.raises(armbench.UsageError, match="no-such-python"):
        armbench.doctor(python="./no-such-python")
    with pytest.raises(TypeError, match="Did you mean 'host'"):
        armbench.doctor(hosts="board")


@pytest.mark.slow
def test_doctor_finds_the_runtimes():
    diagnosis = armbench.doctor()
    assert any(finding.name.startswith("litert on") and finding.status == "ok" for finding in diagnosis.findings)
    assert len(repr(diagnosis)) < 2500


def test_eval_says_when_it_does_not_know_a_models_preprocessing():
    armbench.export("lenet", "lenet.onnx")
    Path("pictures/0").mkdir(parents=True)
    Image.new("L", (28, 28), 90).save("pictures/0/a.png")
    with pytest.raises(armbench.UsageError, match="lenet does not say how its pictures are preprocessed"):
        armbench.evaluate("lenet.onnx", "pictures")
    assert armbench.evaluate("lenet.onnx", "pictures", scale="1/256").accuracy.count == 1
