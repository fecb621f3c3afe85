"""Sizes that come from files, empty inputs, calibration by name, int8-dynamic, and .ort files."""

from importlib.util import find_spec

import numpy as np
import onnx
import onnxruntime
import pytest
import real_models
from onnx import numpy_helper, parser
from support import job_for, missing

import armbench
from armbench.formats.artifact import with_format
from armbench.formats.format import Precision
from armbench.formats.onnx import ONNX, ORT
from armbench.measure.subject import load_subject
from armbench.options import Options
from armbench.results.identity import ARTIFACT

RUNTIMES = ("litert", "onnxruntime")
RANDOM = np.random.default_rng(0)
W, V = RANDOM.standard_normal((2, 64, 64), np.float32)
SENTENCES = [
    "The train to Leeds leaves from platform four at noon.",
    "Whisk two eggs with sugar until the mixture turns pale.",
    "How do I reset the password on my router?",
    "Inflation fell for the third month in a row.",
    "A grey heron stood motionless in the shallows.",
    "She scored twice in the last ten minutes of the final.",
    "Take one tablet a day, with water, after a meal.",
    "The compiler rejects this program because a type is missing.",
]


def save(path, graph):
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in {"w": W, "v": V}.items())
    onnx.save(model, path)
    return path


@pytest.fixture
def pair():
    """y = a @ w + b @ v"""
    ends = "g (float[batch, n, 64] a, float[batch, n, 64] b) => (float[batch, n, 64] y)"
    return save("pair.onnx", ends + " { p = MatMul(a, w) q = MatMul(b, v) y = Add(p, q) }")


def error(got, wanted):
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


def test_the_faults_that_were_found(data):
    tokens, arrays = data / "faults/two_inputs.onnx", data / "faults/two_inputs.npz"
    for options in ({"input": arrays}, {"type": "int8", "calibration": arrays}):
        result = armbench.run(tokens, once=True, **options)
        assert (result.status, result.model.inputs) == ("ok", {"ids": [1, 6], "mask": [1, 6]})


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_an_input_may_be_empty(runtime):
    ends = "g (float[1, 4, 64] x, float[1, n, 64] past) => (float[1, m, 64] y)"
    model = save("m.onnx", ends + " { k = Concat<axis = 1>(past, x) y = MatMul(k, w) }")
    x = RANDOM.random((1, 4, 64), np.float32)
    np.savez("x.npz", x=x)
    result = armbench.run(model, runtime=runtime, dim={"n": 0}, input="x.npz", save_output="y.npy", once=True)
    assert result.check.passed and error(np.load("y.npy"), x @ W) < 1e-5


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_each_named_input_is_calibrated_on_its_own_samples(pair, runtime):
    """Generated values lie between 0 and 1, and would clip b."""
    a, b = RANDOM.uniform(-1, 1, (2, 9, 5, 64)).astype(np.float32) * np.float32([1, 50]).reshape(2, 1, 1, 1)
    np.savez("samples.npz", a=a, b=b)
    armbench.run(pair, runtime=runtime, type="int8", calibration="samples.npz", save_output="y.npy", once=True)
    assert error(np.load("y.npy"), a[:1] @ W + b[:1] @ V) < 0.05


def test_samples_keep_together_and_one_value_may_serve_for_all(pair):
    a = np.arange(4, dtype=np.float32).reshape(4, 1, 1) * np.ones((3, 64))
    np.savez("rows.npz", a=a, b=-a)
    subject = load_subject(pair, Options(type="int8", calibration="rows.npz", batch=2))
    assert [[*x["a"][:, 0, 0], *x["b"][:, 0, 0]] for x in subject.calibration] == [[0, 1, 0, -1], [2, 3, -2, -3]]
    assert subject.given == {"a", "b"}
    np.savez("shared.npz", a=a[:, None], b=a[3:])
    subject = load_subject(pair, Options(type="int8", calibration="shared.npz"))
    assert [(x["a"].max(), x["b"].max()) for x in subject.calibration] == [(0, 3), (1, 3), (2, 3), (3, 3)]


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"a": (3, 5, 64), "b": (4, 5, 64)}, "but has 3 for 'a', 4 for 'b'"),
        ({"a": (0, 5, 64), "b": (0, 5, 64)}, "and at least one"),
        ({"a": (3, 5, 64), "b": (3, 6, 64)}, r"'b' in s.npz has shape \(3, 6, 64\)"),
        ({"c": (3, 5, 64), "b": (3, 5, 64)}, "holds c, but the model's inputs are a, b"),
    ],
)
def test_samples_that_do_not_fit_are_named(pair, shapes, message):
    np.savez("s.npz", **{name: np.zeros(shape) for name, shape in shapes.items()})
    with pytest.raises(armbench.UsageError, match=message):
        armbench.run(pair, type="int8", calibration="s.npz")


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_dynamic_int8_has_small_weights_and_follows_inputs_of_any_range(pair, runtime):
    def size(**options):
        with job_for(pair, runtime=runtime, dim={"n": 5}, **options) as job:
            return job.artifact.size

    assert size(type="int8-dynamic") < W.nbytes < size(type="int8-dynamic", keep_float="p") < size()
    with job_for(pair, runtime=runtime, dim={"n": 5}, type="int8-dynamic") as job:
        instance = job.start()
        for scale in (1e-3, 1e3):
            a, b = scale * RANDOM.standard_normal((2, 1, 5, 64), np.float32)
            assert 1e-4 < error(instance.run({"a": a, "b": b})["y"], a @ W + b @ V) < 0.03


@pytest.mark.slow
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_dynamic_int8_keeps_minilms_sentence_embeddings(runtime):
    if not find_spec("tokenizers"):
        missing("tokenizers")
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(real_models.minilm("tokenizer.json")))
    tokenizer.enable_padding()
    encoded = tokenizer.encode_batch(SENTENCES)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    feeds = {name: np.int64([getattr(one, field) for one in encoded]) for name, field in fields.items()}

    def embeddings(tokens):
        sums = (tokens * feeds["attention_mask"][..., None]).sum(1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    (floats,) = onnxruntime.InferenceSession(real_models.minilm()).run(None, feeds)
    result = armbench.run(real_models.minilm(), runtime=runtime, type="int8-dynamic", input=feeds, once=True)
    cosines = (embeddings(result.outputs["last_hidden_state"]) * embeddings(floats)).sum(1)
    assert "int8-dynamic" in result.config.precision and cosines.min() >= 0.98
    assert result.check.passed


def test_dynamic_int8_has_no_ranges_to_make_up(pair):
    with pytest.raises(armbench.UsageError, match="this --calibration is only for --type int8"):
        armbench.run(pair, dim={"n": 5}, type="int8-dynamic", calibration="synthetic")


def test_symmetric_int8_has_no_zero_points_and_float_biases(tmp_path):
    subject = load_subject("lenet", Options(type="int8"))
    plain, symmetric = (Precision("int8", (), subject.calibration, False, wanted) for wanted in (False, True))
    (path,) = ONNX.make(subject.model, symmetric, tmp_path / "m.onnx")
    graph = onnx.load(path).graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    zero_points = [stored[node.input[2]] for node in graph.node if node.op_type == "DequantizeLinear"]
    assert zero_points and all(x.dtype == np.int8 and not x.any() for x in zero_points)
    assert all(stored[node.input[2]].dtype == np.float32 for node in graph.node if node.op_type == "Conv")
    keys = {with_format(subject.identity, subject.model, ONNX, one).key(ARTIFACT) for one in (plain, symmetric)}
    assert len(keys) == 2


@pytest.fixture
def ort_file(pair):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = "pair.ort", 3
    onnxruntime.InferenceSession(pair, options)
    return "pair.ort"


def test_an_ort_file_runs_as_it_is_and_nothing_vouches_for_it(ort_file):
    a, b = RANDOM.standard_normal((2, 2, 3, 64), np.float32)
    np.savez("x.npz", a=a, b=b)
    result = armbench.run(ort_file, input="x.npz", save_output="y.npy", once=True)
    assert (result.status, result.config.runtime, result.check.passed) == ("ok", "onnxruntime", None)
    assert (result.model.parameters, result.model.batch) == (W.size + V.size, 2)
    assert error(np.load("y.npy"), a @ W + b @ V) < 1e-5
    for options in ({"type": "int8"}, {"runtime": "litert"}):
        with pytest.raises(armbench.UsageError, match=r"give its \.onnx file"):
            armbench.run(ort_file, dim={"n": 1}, **options)


def test_a_damaged_ort_file_is_refused_or_opens(ort_file, tmp_path):
    content, refused = (tmp_path / ort_file).read_bytes(), 0
    structure = [place for place in range(len(content)) if not 1500 < place < len(content) - 1500]
    for place in np.random.default_rng(1).choice(structure, 150):
        for damaged in (content[:place], content[:place] + b"\xff" + content[place + 1 :]):
            (tmp_path / "bad.ort").write_bytes(damaged)
            try:
                ORT.open(tmp_path / "bad.ort", Options(dim={"n": 1}))
            except armbench.UsageError as refusal:
                refused += "bad.ort" in str(refusal)
    assert refused > 100
