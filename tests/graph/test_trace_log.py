"""TraceLayer's text, against examples worked out from the rules of CNTK's Trace node."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from direct import ENGINES, finished, read_tflite, started

from armbench.formats.tflite.layout import file_orders
from armbench.frontend import *
from armbench.graph import ops
from armbench.graph.rewrite import without_traces
from armbench.graph.trace_log import TraceLog
from armbench.support.errors import UsageError

STEPS = np.float32([[0.5, -1.25, 0, 2, 3], [1, 0, 0, 0, 0], [0, 4, 4, -0.0, 1.5], [0, 0, 0, 7, 0]])
SPARSE = "0.50[0;0] -1.25[1;0] 2.00[3;0] 3.00[4;0] [0;1] 4.00[1;2] 4.00[2;2] 1.50[4;2] 7.00[3;3]\n"


def log_of(layer):
    stream = started(5, 4) << ActivationLayer(ActivationLayerInfo(Activation.ABS)).set_name("t")
    bias = SubStream(stream) << ConstantLayer(TensorDescriptor(TensorShape(5)), get_weights_accessor("", "/b.npy"))
    stream << EltwiseLayer(stream, bias, EltwiseOperation.Add).set_name("z") << layer.set_name("probe")
    return TraceLog(finished(stream).outputs["output"])


@pytest.fixture
def body(capsys):
    def third_run(values=STEPS, time_axis=0, row=100, t=100, **format):
        log = log_of(TraceLayer(time_axis=time_axis, only_up_to_row=row, only_up_to_t=t, format=format))
        for _ in range(3):
            capsys.readouterr()
            log.forward(values)
        return capsys.readouterr().err.partition("\n")[2]

    Path("labels.txt").write_bytes(b"a\r\n b\r\nc\r\nd\r\ne\r\n")
    return third_run


def test_the_header_describes_the_traced_layer(capsys):
    log_of(TraceLayer("logits")).forward(STEPS)
    TraceLog(finished(started(2, 1) << TraceLayer()).outputs["output"]).forward(np.float32([[1, 2]]))
    lines = capsys.readouterr().err.splitlines()
    assert lines[0] == "------- Trace[] logits --> z = Plus (t, b) : [5 x *], [5] -> [5 x *]"
    assert lines[-2:] == ["------- Trace[]  --> input = InputValue() :  -> [2 x *]", "1.000000 2.000000"]


def test_real_values_and_their_limits(body):
    assert body(row=3, t=2, precision_format=".2") == "0.50 -1.25 0.00 ...+2\n1.00 0.00 0.00 ...+2\n...+2\n"
    by_element = body(row=2, t=3, precision_format=".2", transpose=False)
    assert by_element == "0.50 1.00 0.00 0.00\n-1.25 0.00 4.00 0.00\n...+3\n"
    assert body(precision_format=".0").splitlines()[2] == "0 4 4 0 2"


def test_the_step_limit_does_not_hide_samples_of_a_batch(body):
    text = body(time_axis=None, t=1, row=1, precision_format=".1", sequence_prologue=r"%d/%x\t", sequence_separator="|")
    assert text == "0/5 1\t0.5 ...+4\n|1/5 1\t1.0 ...+4\n|2/5 1\t0.0 ...+4\n|3/5 1\t0.0 ...+4\n"


def test_categories(body):
    category = {"type": "category", "transpose": False}
    assert body(**category, label_mapping_file="labels.txt", sequence_prologue=r"%s/%n/%d:\s") == "probe/3/0: e a c d\n"
    assert body(**category) == "4 0 2 3\n"
    assert body(**category, precision_format=".3") == "004 000 002 003\n"
    Path("labels.txt").write_text("too\nfew\n")
    assert body(**category, label_mapping_file="labels.txt") == "4 0 2 3\n"


def test_sparse_values_are_never_cut_short(body):
    sparse = {"type": "sparse", "precision_format": ".2", "row": 1, "t": 1}
    assert body(**sparse, transpose=False) == SPARSE
    assert body(**sparse, label_mapping_file="labels.txt").startswith("0.50[0=a;0]\n[0=a;1]\n-1.25[1=b;0]\n")


def test_a_feature_map_is_flattened_fastest_axis_first(body):
    text = body(np.arange(6.0).reshape(1, 2, 3), None, row=4, transpose=False, precision_format=".0")
    assert text == "[0,0]\t0\n[1,0]\t1\n[2,0]\t2\n[0,1]\t3\n...+2\n"


@pytest.mark.parametrize(
    ("settings", "runs"),
    [
        ({}, [*range(1, 12), *range(21, 102, 10)]),
        ({"log_frequency": 100}, [*range(1, 11), 101]),
        ({"log_first": 2, "log_frequency": 3}, [1, 2, *range(4, 102, 3)]),
        ({"log_first": 0, "log_frequency": 5}, [*range(1, 102, 5)]),
        ({"log_first": 0, "log_frequency": 0}, []),
    ],
)
def test_which_runs_are_logged(settings, runs, capsys):
    log = log_of(TraceLayer(**settings, format={"prologue": r"start\n", "sequence_prologue": r"run\s%n\n"}))
    for _ in range(101):
        log.forward(STEPS[:1])
    lines = capsys.readouterr().err.splitlines()
    assert [int(line[4:]) for line in lines if line.startswith("run ")] == runs
    assert lines[0] == "start" and lines.count("start") == 1


@pytest.mark.parametrize("wanted", [False, True])
def test_gradients_are_logged_on_request_and_on_the_same_runs(wanted, capsys):
    log = log_of(TraceLayer("g", log_first=1, log_frequency=0, log_gradient_too=wanted, format={"type": "category"}))
    for _ in range(2):
        log.forward(STEPS[:1])
        log.backward(-STEPS[:1])
    lines = [line.partition(" z = ")[0] for line in capsys.readouterr().err.splitlines()]
    assert lines == ["------- Trace[] g -->", "4", *["------- Trace[] g (gradient) -->", "1"] * wanted]


def test_a_print_layer_logs_every_run(capsys):
    log = log_of(PrintLayer(None, IOFormatInfo(precision=1, element_delim=",")))
    for _ in range(12):
        log.forward(STEPS[:1])
    assert capsys.readouterr().err.splitlines()[1::2] == ["0.5,-1.2,0.0,2.0,3.0"] * 12


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"format": {"type": "Real"}}, "real, category or sparse"),
        ({"format": {"precision_format": "%.2f"}}, "looks like '.2'"),
        ({"format": {"precision_format": 2}}, "precision_format"),
        ({"format": {"precisionFormat": ".2"}}, "precisionFormat.*precision_format"),
        ({"logFirst": 1}, "logFirst.*log_first"),
        ({"log_first": "1"}, "log_first"),
        ({"log_first": -1}, "must not be negative"),
        ({"time_axis": 2}, "has no axis 2"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(UsageError, match=cause):
        started(5, 4) << TraceLayer(**settings)


def test_a_trace_is_the_identity_and_onnx_keeps_its_settings():
    layer = TraceLayer('say "é"', log_first=np.int64(3), only_up_to_row=2, format=TraceFormat("sparse")).set_name(
        "probe"
    )
    graph = finished(started(5, 4) << layer << ActivationLayer(ActivationLayerInfo(Activation.RELU)))
    for run in ENGINES.values():
        assert np.array_equal(run(graph, {"input": STEPS})["output"], STEPS.clip(0))
    assert read_tflite()[1] == ["RELU"]
    identity = onnx.load("direct.onnx").graph.node[0]
    saved = json.loads(identity.doc_string.removeprefix("armbench.trace:"))
    assert (identity.op_type, identity.name, saved["format"]["type"]) == ("Identity", "probe", "sparse")
    assert [saved[key] for key in ("say", "log_first", "log_frequency", "only_up_to_row")] == ['say "é"', 3, 10, 2]


def test_removing_traces_leaves_the_files_layout_alone():
    graph = finished(started(4, 3, 2, 1) << TraceLayer() << PermuteLayer(PermutationVector(1, 2, 0)) << TraceLayer())
    assert not any(isinstance(node.op, ops.Trace) for node in without_traces(graph).nodes)
    assert file_orders(graph) == file_orders(without_traces(graph))
