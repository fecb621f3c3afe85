"""Where a stream's inputs come from, and where its outputs go."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from armbench.frontend import *
from armbench.graph.inputs import default_inputs
from armbench.support.errors import UsageError

SCORES = np.float32([[0.125, 0.75, 0.0625]])


def input_from(accessor, layout=DataLayout.NCHW):
    shape = permute_shape(TensorShape(4, 2, 3, 1), DataLayout.NCHW, layout)
    stream = Stream() << InputLayer(TensorDescriptor(shape, layout=layout), accessor) << OutputLayer()
    return default_inputs(stream._model().inputs)["input"]


@pytest.mark.parametrize(
    ("arguments", "pixel"),
    [
        ((), (0, 51, 255)),
        ((None, False), (255, 51, 0)),
        ((CaffePreproccessor((100, 20, 3)),), (-3, 31, 155)),
        ((CaffePreproccessor((100, 20, 3), False, 0.5), False), (77.5, 15.5, -1.5)),
        ((TFPreproccessor(), False), (1, -0.6, -1)),
        ((TFPreproccessor(0, 1),), (0, 0.2, 1)),
    ],
)
def test_a_picture_is_preprocessed_as_in_acl(arguments, pixel):
    Image.new("RGB", (4, 2), (255, 51, 0)).save("orange.ppm")
    accessor, expected = get_input_accessor("orange.ppm", *arguments), np.broadcast_to(pixel, (1, 2, 4, 3))
    np.testing.assert_allclose(input_from(accessor, DataLayout.NHWC), expected, atol=1e-6)
    np.testing.assert_allclose(input_from(accessor), expected.transpose(0, 3, 1, 2), atol=1e-6)


def test_an_array_is_in_the_streams_layout_and_is_not_preprocessed():
    values = np.arange(24.0).reshape(2, 4, 3)
    np.save("x.npy", values)
    assert np.array_equal(input_from(get_input_accessor("x.npy", TFPreproccessor()), DataLayout.NHWC), values[None])
    with pytest.raises(UsageError, match=r"x.npy has shape \(2, 4, 3\), but the model's input is \(1, 3, 2, 4\)"):
        input_from(get_input_accessor("x.npy"))


def test_a_file_that_is_neither_is_refused():
    Path("notes.txt").write_text("hello")
    with pytest.raises(UsageError, match=r"notes.txt: it is not a picture"):
        input_from(get_input_accessor("notes.txt"))


def test_the_output_accessor_prints_the_top_classes(capsys):
    Path("labels.txt").write_bytes(b"\xef\xbb\xbfcat\r\ntabby dog\r\nfish\r\n\r\n")
    get_output_accessor("labels.txt", 2)._write(SCORES)
    assert capsys.readouterr().out.splitlines()[2:] == ["0.7500 - [id = 1], tabby dog", "0.1250 - [id = 0], cat"]


def test_an_output_is_saved_and_compared(capsys):
    get_save_npy_output_accessor("y.npy")._write(np.float32([[1, 2, 3, 4]]))
    assert np.load("y.npy").tolist() == [[1, 2, 3, 4]]
    comparing = get_npy_output_accessor("y.npy", TensorShape(4), DataType.F32)
    comparing._write(np.float32([[1, 2.00005, 3.001, 4]]))
    assert "75 % matches" in capsys.readouterr().out
    with pytest.raises(UsageError, match=r"y.npy has shape \(1, 4\), but the output is \(1, 3\)"):
        comparing._write(SCORES)
