import numpy as np
import pytest

from armbench.formats.sizes import Sizes
from armbench.support.errors import UsageError

TOKENS = {"ids": ["batch", "length"], "mask": ["batch", "length"]}
PICTURE = {"image": [None, None, None, 3]}


@pytest.mark.parametrize(
    ("sizes", "declared", "shapes"),
    [
        (Sizes(), {"x": ["N", 3]}, [(1, 3)]),
        (Sizes(4), {"x": [None, 3], "scale": [1, 2], "flag": []}, [(4, 3), (1, 2), ()]),
        (Sizes(2), {"x": [2, 3]}, [(2, 3)]),
        (Sizes(2, dims={"length": 7}), TOKENS, [(2, 7), (2, 7)]),
        (Sizes(dims={"batch": 3, "length": 7}), TOKENS, [(3, 7), (3, 7)]),
        (Sizes(shapes={"ids": (3, 7)}), TOKENS, [(3, 7), (3, 7)]),
        (Sizes(shapes={"image": (2, 8, 9, 3)}), PICTURE | {"size": [None, 2]}, [(2, 8, 9, 3), (2, 2)]),
        (Sizes(2, dims={"steps": 5}), {"x": ["steps", "Batch_size", 4]}, [(5, 2, 4)]),
        (Sizes(3), {"x": ["N", 4], "lengths": ["N"]}, [(3, 4), (3,)]),
        (Sizes(dims={"length": 0}), TOKENS, [(1, 0), (1, 0)]),
        (Sizes(shapes={"x": (2, 5)}), {"x": None}, [(2, 5)]),
    ],
)
def test_free_dimensions_are_settled(sizes, declared, shapes):
    assert sizes.settle(declared, "m.onnx") == dict(zip(declared, shapes, strict=True))


@pytest.mark.parametrize(
    ("sizes", "declared", "message"),
    [
        (Sizes(), TOKENS, "m.onnx has free dimensions: give --dim length=N, with"),
        (Sizes(2), PICTURE, "give --shape image=2,N,N,3, with"),
        (Sizes(), {"x": [1, "past + 1"]}, "give --dim 'past + 1=N'"),
        (Sizes(), {"audio": ["samples"]}, "give --dim samples=N"),
        (Sizes(), {"mask": ["length", "length"]}, "give --dim length=N"),
        (Sizes(), {"x": None}, "does not give the shape of input 'x'"),
        (Sizes(dims={"len": 3}), TOKENS, "no named free dimension 'len'; it has batch, length"),
        (Sizes(shapes={"id": (1, 3)}), TOKENS, "no input 'id'; it has ids, mask"),
        (Sizes(shapes={"image": (1, 3, 8, 8)}), PICTURE, "where that input is (?,?,?,3)"),
        (Sizes(shapes={"image": (8, 8, 3)}), PICTURE, "--shape image=8,8,3 does not fit"),
        (Sizes(4), {"x": [1, 3]}, "has a fixed batch of 1, so it cannot take --batch 4"),
        (Sizes(4, {"image": (1, 8, 8, 3)}), PICTURE, "--batch 4 and --shape image=1,8,8,3 disagree about the batch"),
        (Sizes(shapes={"ids": (1, 3), "mask": (1, 4)}), TOKENS, "disagree about 'length'"),
        (Sizes(dims={"batch": 0, "length": 1}), TOKENS, "--dim batch=0: a batch must be at least 1"),
        (Sizes(dims={"length": 2**40}), TOKENS, "an input holds at most"),
    ],
)
def test_what_is_missing_or_contradictory_is_named(sizes, declared, message):
    with pytest.raises(UsageError) as error:
        sizes.settle(declared, "m.onnx")
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("flags", "option", "arrays", "declared", "shapes"),
    [
        ({}, "input", {"ids": (3, 7)}, TOKENS, [(3, 7), (3, 7)]),
        ({}, "input", {"mask": (7,)}, TOKENS, [(1, 7), (1, 7)]),
        ({}, "input", {"ids": (1, 0)}, TOKENS, [(1, 0), (1, 0)]),
        ({}, "input", {"x": (2, 5)}, {"x": None}, [(2, 5)]),
        ({"dims": {"length": 4}}, "input", {"ids": (3, 7)}, TOKENS, [(3, 4), (3, 4)]),
        ({}, "calibration", {"ids": (50, 7), "mask": (50, 7)}, TOKENS, [(1, 7), (1, 7)]),
        ({"batch": 2}, "calibration", {"images": (50, 8, 9, 3), "labels": (50,)}, PICTURE, [(2, 8, 9, 3)]),
    ],
)
def test_arrays_settle_what_the_flags_leave_free(flags, option, arrays, declared, shapes):
    np.savez("a.npz", **{name: np.zeros(shape) for name, shape in arrays.items()})
    assert list(Sizes(**flags, **{option: "a.npz"}).settle(declared, "m.onnx").values()) == shapes


def test_an_array_that_does_not_fit_settles_nothing_and_a_damaged_file_is_named():
    np.save("x.npy", np.zeros((1, 3, 8, 8)))
    with pytest.raises(UsageError, match="give --shape image=1,N,N,3"):
        Sizes(input="x.npy").settle(PICTURE, "m.onnx")
    with open("bad.npz", "w") as file:
        file.write("not an archive")
    with pytest.raises(UsageError, match=r"cannot read bad\.npz"):
        Sizes(input="bad.npz").settle(PICTURE, "m.onnx")
