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
        (Sizes(dims={"length": 0}), TOKENS, "--dim length=0: a size must be at least 1"),
        (Sizes(dims={"length": 2**40}), TOKENS, "an input holds from 1 to"),
    ],
)
def test_what_is_missing_or_contradictory_is_named(sizes, declared, message):
    with pytest.raises(UsageError) as error:
        sizes.settle(declared, "m.onnx")
    assert message in str(error.value)
