"""ParamSpec's forms, and weights that are shared through it. The byte examples came from Mono's BinaryWriter."""

import io

import numpy as np
import onnx
import pytest
from direct import ENGINES, assert_close, finished, read_tflite, started

from armbench.frontend import *
from armbench.graph.reference import evaluate
from armbench.support.errors import UsageError

PERMISSIVE = DimCheckMode.PERMISSIVE
FULL = ParamSpec(name="conv1_w", share_mode=PERMISSIVE, lr_mult=2, decay_mult=0.5)
TEXT = 'param \n{\n   name: "conv1_w"\n   share_mode: PERMISSIVE\n   lr_mult: 2\n   decay_mult: 0.5\n}\n'
ONE = "000000000000F03F"
BYTES = {
    ParamSpec(): f"00 00000000 {ONE} {ONE}",
    FULL: "07636F6E76315F77 01000000 0000000000000040 000000000000E03F",
    ParamSpec(0.1, 0, "é"): "02C3A9 00000000 9A9999999999B93F 0000000000000000",
    ParamSpec("a" * 200): f"C801{'61' * 200} 00000000 {ONE} {ONE}",
}


def test_the_binary_form_both_ways():
    file = io.BytesIO(bytes.fromhex("".join(BYTES.values())))
    for spec, digits in BYTES.items():
        assert spec.to_bytes() == bytes.fromhex(digits)
        assert ParamSpec.from_bytes(file).to_text() == spec.to_text()
    assert file.read() == b""


def test_damaged_bytes_are_refused():
    whole = bytes.fromhex(BYTES[FULL])
    for damaged in (*(whole[:n] for n in range(len(whole))), whole[:8] + b"\x07" + whole[9:], b"\xff" * 40):
        with pytest.raises(UsageError, match="truncated or damaged"):
            ParamSpec.from_bytes(damaged)


def test_the_text_form_leaves_out_defaults_and_writes_numbers_as_dotnet_does():
    assert FULL.to_text() == TEXT
    for value, written in {1: "1", 0.1: "0.1", 1e-4: "0.0001", 1e-5: "1E-05", 1 / 3: "0.333333333333333"}.items():
        assert ParamSpec(lr_mult=value).to_text("p") == f"p \n{{\n   lr_mult: {written}\n}}\n"


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n\r\n"),
        TEXT.replace("0.5", "0,5"),
        "param { name: 'conv1_w', lr_mult: 2; decay_mult: 5E-01 share_mode: PERMISSIVE }",
        "param: {name:'conv1_w' lr_mult:2,decay_mult:0.5;share_mode:PERMISSIVE}",
        "# lr_mult: 7\nother: 3\n" + TEXT + "lr_mult: 9",
    ],
)
def test_reading_the_text_form(text):
    spec = ParamSpec.from_text(text)
    assert (spec.name, spec.share_mode, spec.lr_mult, spec.decay_mult) == ("conv1_w", PERMISSIVE, 2, 0.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("share_mode: 1", "STRICT or PERMISSIVE, not '1'"),
        ("lr_mult: fast", "must be a number"),
        ("lr_mult: nan", "must be a number"),
        ("lr_mult: 1,000", "ambiguous"),
        ("lr_mult = 2", "expected 'key: value'"),
        ('name: "unclosed', "expected 'key: value'"),
    ],
)
def test_bad_text_is_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        ParamSpec.from_text(text)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ParamSpec("w", PERMISSIVE), r"takes \(name\)"),
        (lambda: ParamSpec(share_mode="PERMISSIVE"), "share_mode must be DimCheckMode"),
        (lambda: ParamSpec(lr_mult="2"), "lr_mult must be float"),
        (lambda: started(4) << dense(4, "w"), "param must be ParamSpec"),
    ],
)
def test_wrong_arguments_are_refused(make, cause):
    with pytest.raises(UsageError, match=cause):
        make()


def dense(outputs, spec):
    return FullyConnectedLayer(outputs, DummyAccessor(param=spec), None)


@pytest.mark.parametrize(("first", "second", "parameters"), [("w", "w", 16), ("w", "W", 32), ("", "", 32)])
def test_only_equal_names_share(first, second, parameters):
    assert finished(started(4) << dense(4, ParamSpec(first)) << dense(4, ParamSpec(second))).parameters == parameters


def test_the_later_users_mode_decides_and_permissive_does_not_transpose():
    np.save("w.npy", np.float32([[1, 2, 3], [4, 5, 6]]))
    owner = get_weights_accessor(".", "w.npy", param=ParamSpec("w", share_mode=PERMISSIVE))
    stream = started(3) << FullyConnectedLayer(2, owner, None)
    with pytest.raises(ShapeError, match=r"'fc2'.*'w': it is \(2, 3\), and this layer needs \(3, 2\) \(PERMISSIVE"):
        stream << dense(3, ParamSpec("w"))
    with pytest.raises(ShapeError, match=r"needs \(4, 2\)$"):
        stream << dense(4, ParamSpec("w", share_mode=PERMISSIVE))
    stream << dense(3, ParamSpec("w", share_mode=PERMISSIVE))
    assert evaluate(finished(stream), {"input": [[1, 0, 0]]})["output"].tolist() == [[9, 19, 29]]


@pytest.mark.parametrize("key", ["lr_mult", "decay_mult"])
@pytest.mark.parametrize(
    ("owner", "user", "agreed"),
    [(None, None, 1), (2, None, 2), (2, 2, 2), (2, 3, None), (None, 2, 2), (2, 1, None), (1, 2, None)],
)
def test_multipliers_follow_caffes_rule(key, owner, user, agreed):
    stream, later = started(4) << dense(4, ParamSpec("w", **{key: owner})), dense(4, ParamSpec("w", **{key: user}))
    if agreed is None:
        with pytest.raises(UsageError, match=f"'w' is given {key} {owner} and then {user}"):
            stream << later
    else:
        assert [*finished(stream << later).multipliers.values()] == [(agreed, 1) if key == "lr_mult" else (1, agreed)]


SAME = PadStrideInfo(1, 1, 1, 1)
OWN = [get_random_accessor(0.5, 2, seed) for seed in range(4)]
# name: (the shared weight's shape for each user, the two layers that use it)
SHARING = {
    "conv": ([(8, 8, 3, 3)] * 2, lambda w: [ConvolutionLayer(3, 3, 8, w, OWN[0], SAME)] * 2),
    "grouped": ([(8, 4, 3, 3)] * 2, lambda w: [ConvolutionLayer(3, 3, 8, w, None, SAME, 2)] * 2),
    "depthwise": ([(8, 3, 3)] * 2, lambda w: [DepthwiseConvolutionLayer(3, 3, w, None, SAME)] * 2),
    "deconv": ([(8, 8, 3, 3)] * 2, lambda w: [DeconvolutionLayer(3, 3, 8, w, None, SAME)] * 2),
    "bias": ([(8,)] * 2, lambda w: [ConvolutionLayer(3, 3, 8, OWN[0], w, SAME)] * 2),
    "dense": ([(48, 48)] * 2, lambda w: [FullyConnectedLayer(48, w, OWN[0])] * 2),
    "batch_norm": ([(8,)] * 2, lambda w: [BatchNormalizationLayer(*OWN[:2], w, OWN[2])] * 2),
    "permissive": (
        [(12, 8, 2, 2), (16, 24)],
        lambda w: [ConvolutionLayer(2, 2, 12, w, None, PadStrideInfo()), FullyConnectedLayer(16, w, None)],
    ),
}


@pytest.mark.parametrize("engine", ["onnxruntime", "litert"])
@pytest.mark.parametrize("kind", SHARING)
def test_a_shared_weight_is_stored_once_and_acts_as_two_copies_would(kind, engine):
    shapes, layers = SHARING[kind]
    values = np.random.default_rng(0).uniform(-1, 1, shapes[0]).astype(np.float32)
    for user, shape in enumerate(shapes):
        np.save(f"{user}.npy", values.reshape(shape))

    def network(accessors):
        stream = started(3, 2, 8, 2) << ConvolutionLayer(1, 1, 8, OWN[3], None, PadStrideInfo())
        for user, accessor in enumerate(accessors):
            stream << layers(accessor)[user] << BatchNormalizationLayer(*OWN)
        return finished(stream)

    spec = ParamSpec("w", share_mode=PERMISSIVE if kind == "permissive" else DimCheckMode.STRICT)
    shared = network([get_weights_accessor(".", file, param=spec) for file in ("0.npy", "never read.npy")])
    copies = network([get_weights_accessor(".", file) for file in ("0.npy", "1.npy")])
    inputs = {"input": np.random.default_rng(1).uniform(-1, 1, (2, 8, 2, 3)).astype(np.float32)}
    assert shared.parameters == copies.parameters - values.size
    assert_close(ENGINES[engine](shared, inputs)["output"], evaluate(copies, inputs)["output"])

    if engine == "litert":
        stored = [bytes(buffer.data) for buffer in read_tflite()[0].buffers[1:]]
    else:
        stored = [tensor.raw_data for tensor in onnx.load("direct.onnx").graph.initializer]
    parts = 2 if (kind, engine) == ("grouped", "litert") else 1  # TFLite has each group as a convolution of its own
    if values.ndim > 1:  # nor is there a copy with batch norm folded in
        assert [len(data) for data in stored].count(values.nbytes // parts) == parts
    assert b"".join(stored).count(values.flat[0].tobytes()) == 1
