import gzip
import shutil
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from armbench.datasets.cntk_text import TextStream, read_streams
from armbench.datasets.opening import open_dataset
from armbench.formats.cntk.mean_file import read_mean_image
from armbench.graph.model import InputSpec
from armbench.pipeline.preprocessing import Jitter, Preprocessing, read_pixels
from armbench.support.errors import UsageError
from armbench.tasks.classify.scoring import Scorer

DIGIT = InputSpec((1, 1, 28, 28))
RGB = InputSpec((1, 4, 4, 3), channels_last=True)
PIXELS = np.random.default_rng(0).integers(0, 256, (5, 4, 4, 3), np.uint8)


def picture(path, colour=(10, 20, 30), size=(8, 6)):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)


def text(content, name="data.txt"):
    Path(name).write_bytes(content.encode())
    return name


def everything(path, spec, labelled=True):
    dataset = open_dataset(path, labelled)
    return dataset.load(range(len(dataset)), spec)


def test_mnist_onnx_gets_its_known_score(data):
    session = onnxruntime.InferenceSession(data / "onnx/mnist.onnx")
    scorer = Scorer()
    for values, labels in open_dataset(data / "mnist").batches(DIGIT):
        scorer.add_scores(session.run(None, {"Input3": values})[0], labels)
    assert scorer.accuracy().metrics["top1"] == 0.9890


@pytest.mark.parametrize("shape", [(1, 784), (1, 28, 28), (1, 1, 28, 28)])
def test_plain_idx_feeds_any_layout(data, shape):
    for path in (data / "mnist").iterdir():
        Path(path.stem.replace("-idx", ".idx")).write_bytes(gzip.decompress(path.read_bytes()))
    Path("train-images-idx3-ubyte").touch()
    dataset = open_dataset(".")
    last = np.frombuffer(Path("t10k-images.idx3-ubyte").read_bytes()[-784:], np.uint8).reshape(shape)
    assert dataset.labels[:10].tolist() == [7, 2, 1, 0, 4, 1, 4, 9, 5, 9]
    np.testing.assert_allclose(dataset.load([9999], InputSpec(shape)), last / 255, rtol=1e-6)
    np.testing.assert_array_equal(dataset.load([9999], InputSpec(shape, "uint8")), last)
    np.testing.assert_array_equal(dataset.load([9999], InputSpec(shape, preprocessing=Preprocessing())), last)


def test_broken_idx_files_are_named(data):
    name = "t10k-images-idx3-ubyte.gz"
    shutil.copyfile(data / "mnist" / name, name)
    with pytest.raises(UsageError, match="no t10k-labels-idx1-ubyte beside it"):
        open_dataset(name)
    assert open_dataset(name, labelled=False).labels is None
    whole = Path(name).read_bytes()
    for content in (whole[:5000], gzip.compress(gzip.decompress(whole)[:5000], 1), gzip.compress(b"x" * 99), b"text"):
        Path(name).write_bytes(content)
        with pytest.raises(UsageError, match=f"cannot read {name}"):
            open_dataset(name, labelled=False)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("stored", [PIXELS, np.asfortranarray(PIXELS), PIXELS.reshape(5, -1)])
def test_npz_pixels_are_preprocessed(save, stored):
    save("set.npz", x_train=PIXELS[:1], y_train=[0], x_test=stored, y_test=np.eye(5)[::-1])
    spec = InputSpec(RGB.shape, channels_last=True, preprocessing=Preprocessing(True, 2, (1, 2, 3), (4,)))
    assert open_dataset("set.npz").labels.tolist() == [4, 3, 2, 1, 0]
    np.testing.assert_array_equal(everything("set.npz", spec), (PIXELS[..., ::-1] * 2.0 - [1, 2, 3]) / 4)


def test_arrays_of_pixels_change_layout_and_size():
    planes = np.arange(3, dtype=np.uint8).reshape(1, 3, 1, 1) * np.ones((2, 3, 8, 8), np.uint8)
    np.save("planes.npy", planes)
    np.testing.assert_array_equal(everything("planes.npy", RGB, False), np.broadcast_to([0, 1, 2], (2, 4, 4, 3)))


def test_floats_are_given_as_they_are():
    np.savez("set.npz", PIXELS / 7, np.arange(5))
    spec = InputSpec(RGB.shape, channels_last=True, preprocessing=Preprocessing(scale=9))
    np.testing.assert_allclose(everything("set.npz", spec), PIXELS / 7, rtol=1e-6)
    with pytest.raises(UsageError, match=r"samples of shape \(4, 4, 3\), but the model takes \(3, 4, 4\)"):
        everything("set.npz", InputSpec((1, 3, 4, 4)))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": PIXELS, "b": range(5)}, "name its arrays"),
        ({"x": PIXELS, "y": range(4)}, "5 samples, but 4 labels"),
        ({"x": PIXELS, "y": [0, 1, 2.5, 3, 4]}, "label 2.5 of sample 2"),
        ({"x": PIXELS, "y": list("abcde")}, "not rows of numbers"),
        ({"x": PIXELS, "y": np.ones((5, 2))}, "neither class numbers nor one-hot"),
        ({"x": PIXELS[:0], "y": []}, "no samples"),
    ],
)
def test_bad_npz(arrays, message):
    np.savez("set.npz", **arrays)
    with pytest.raises(UsageError, match=f"set.npz.*{message}"):
        open_dataset("set.npz")


@pytest.mark.parametrize(("batch", "limit"), [(1, None), (3, None), (3, 7), (64, 1000), (2000, None)])
def test_batches_cover_each_sample_once(batch, limit):
    np.savez("set.npz", x=np.arange(1000.0)[:, None].repeat(1000, 1), y=np.arange(1000))
    values, labels = zip(*open_dataset("set.npz").batches(InputSpec((batch, 1000)), limit), strict=True)
    count = limit or 1000
    assert {one.shape for one in values} == {(batch, 1000)}
    assert len(values) == -(-count // batch)
    assert np.concatenate(labels).tolist() == np.concatenate(values)[:count, 0].tolist() == list(range(count))


def test_ten_times_the_samples_need_no_more_memory():
    def peak(count):
        np.savez_compressed("set.npz", x=np.zeros((count, 128, 128), np.uint8), y=np.zeros(count))
        tracemalloc.start()
        assert sum(1 for _ in open_dataset("set.npz").batches(InputSpec((1, 1, 128, 128)))) == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(8000) < peak(800) + 8e6  # the samples themselves grow by 118 MB


@pytest.mark.parametrize(("folders", "labels"), [(["cat", "ant", "dog"], [0, 1, 2]), (["10", "2", "7"], [10, 2, 7])])
def test_folder_for_each_class(folders, labels):
    for folder in folders:
        picture(f"set/{folder}/more/a b.PNG")
        text("junk", f"set/{folder}/._a.png")
        text("junk", f"set/{folder}/Thumbs.db")
    picture("set/.ipynb_checkpoints/a.png")
    assert open_dataset("set").labels.tolist() == labels
    assert (everything("set", RGB) == [10, 20, 30]).all()


@pytest.fixture
def uneven_classes():
    """Each picture's red is its class, and its green its place in that class."""
    for label, count in enumerate([4, 1, 3]):
        for place in range(count):
            picture(f"set/{'abc'[label]}/{place}.png", (label, place, 0))
    return "set"


@pytest.mark.parametrize(
    ("limit", "counts"), [(2, [1, 1, 0]), (3, [1, 1, 1]), (5, [2, 1, 2]), (7, [3, 1, 3]), (99, [4, 1, 3])]
)
def test_a_limit_takes_a_folder_s_classes_in_turn(uneven_classes, limit, counts):
    spec = InputSpec((2, 4, 4, 3), channels_last=True)
    values, labels = map(np.concatenate, zip(*open_dataset(uneven_classes).batches(spec, limit), strict=True))
    expected = [[label, place] for label, count in enumerate(counts) for place in range(count)]
    assert values[: len(labels), 0, 0, :2].tolist() == expected
    assert labels.tolist() == [label for label, _ in expected]


def test_the_hash_covers_the_very_samples_that_are_scored(uneven_classes):
    before = open_dataset(uneven_classes).hash(3)
    picture("set/a/1.png")
    assert open_dataset(uneven_classes).hash(3) == before
    picture("set/c/0.png")
    assert open_dataset(uneven_classes).hash(3) != before


def test_a_limit_leaves_a_list_and_training_in_their_order(uneven_classes):
    listed = open_dataset(text("set/a/0.png 0\nset/a/1.png 0\nset/b/0.png 1\n"))
    assert [labels[0] for _, labels in listed.batches(RGB, 2)] == [0, 0]
    assert everything(uneven_classes, RGB)[:, 0, 0, 0].tolist() == [0, 0, 0, 0, 1, 2, 2, 2]


def test_unlabelled_pictures(data):
    assert len(open_dataset(data / "photos", labelled=False)) == 12
    assert len(open_dataset(data / "photos/koala.webp", labelled=False)) == 1
    for path in (data / "photos", data / "photos/koala.webp"):
        with pytest.raises(UsageError, match="has no labels"):
            open_dataset(path)


def test_which_sets_hold_pictures_with_no_scale_of_their_own(data):
    np.save("pixels.npy", PIXELS)
    np.save("floats.npy", PIXELS / 255)
    paths = (data / "photos", "pixels.npy", "floats.npy", data / "mnist", text("|x 1 2"))
    assert [open_dataset(path, labelled=False).holds_pictures for path in paths] == [True, True, False, False, False]


def test_pictures_feed_a_flat_input():
    Image.fromarray(PIXELS[0, :2, :, 0]).save("wide.png")
    assert everything("wide.png", InputSpec((1, 8)), False).tolist() == [PIXELS[0, :2, :, 0].ravel().tolist()]
    with pytest.raises(UsageError, match=r"do not fit an input of \(7,\)"):
        everything("wide.png", InputSpec((1, 7)), False)


def test_cntk_map_gives_bgr_planes(data):
    dataset = open_dataset(data / "cntk/maps/ImageReaderSimple_map.txt")
    values = dataset.load(range(4), InputSpec((1, 3, 4, 4), preprocessing=Preprocessing(bgr=True)))
    assert dataset.labels.tolist() == [0, 1, 2, 3]
    np.testing.assert_allclose(values.mean((2, 3)), [[0, 0, 0], *np.eye(3) * 255], atol=2)


@pytest.mark.parametrize(
    "line",
    ["in/a b.png 3", "in\\a b.png\t3\t", "key\tin/a b.png\t3", ".../in/a b.png\t3", "set/in/a b.png  3", "p.zip@/c\t3"],
)
def test_lists(line):
    picture("set/in/a b.png")
    with zipfile.ZipFile("set/p.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write("set/in/a b.png", "c")
    dataset = open_dataset(text(f"\ufeff{line}\r\n\r\n{line}", "set/list.txt"))
    assert dataset.labels.tolist() == [3, 3]
    with ThreadPoolExecutor(4) as pool:
        assert all((one == [10, 20, 30]).all() for one in pool.map(lambda i: dataset.load([i % 2], RGB), range(40)))


@pytest.mark.parametrize(
    "line", ["a.png", "a.png cat", "a.png -1", "gone.png 1", "data.txt 1", "cut.png 1", "a.png@/b 1"]
)
def test_bad_line_or_picture_is_named(line):
    Image.fromarray(PIXELS[0]).save("a.png")
    Path("cut.png").write_bytes(Path("a.png").read_bytes()[:70])
    with pytest.raises(UsageError, match=r"data\.txt, line 3"):
        list(open_dataset(text(f"a.png 0\n\n{line}\n")).batches(RGB))


def test_missing_picture_is_found_before_the_first_batch():
    picture("a.png")
    dataset = open_dataset(text("a.png 0\n" * 9 + "gone.png 0\n"))
    large = InputSpec((1, 3, 300, 300))
    with pytest.raises(UsageError, match="line 10"):
        next(dataset.batches(large))
    assert len(list(dataset.batches(large, limit=2))) == 2


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA", "P", "CMYK", "I;16"])
def test_picture_modes(mode):
    grey = Image.new("RGB", (8, 8), (102, 102, 102))
    (Image.new(mode, (8, 8), 102 * 257) if mode == "I;16" else grey.convert(mode)).save("a.tif")
    assert (everything("a.tif", RGB, False) == 102).all()


def test_exif_rotation_of_a_large_jpeg():
    stored = Image.new("L", (800, 400))
    stored.paste(255, (0, 0, 400, 400))
    exif = Image.Exif()
    exif[0x0112] = 6  # the stored left is the top
    stored.save("a.jpg", exif=exif)
    upright = read_pixels("a.jpg", "a.jpg", (16, 8, 1), Preprocessing())
    assert upright[:7].min() > 250 and upright[9:].max() < 5


@pytest.mark.parametrize("name", ["a.jpg", "a.bmp"])
def test_cheap_decoding_stays_near_a_full_one(data, name):
    Image.open(data / "photos/jaguar.webp").resize((1500, 1000)).save(name)
    full = np.asarray(Image.open(name).resize((224, 224), Image.Resampling.BICUBIC, (250, 0, 1250, 1000)), float)
    assert abs(read_pixels(name, name, (224, 224, 3), Preprocessing(interpolation="bicubic")) - full).mean() < 1


def coordinates(width, height):
    across, down = np.meshgrid(range(width), range(height))
    Image.fromarray(np.stack([across % 256, down % 256, 0 * down], -1).astype(np.uint8)).save("a.png")
    return open_dataset("a.png", labelled=False)


def test_centre_crop_is_cntks():
    spec = InputSpec((1, 328, 328, 3), channels_last=True, preprocessing=Preprocessing(crop_ratio=0.875))
    assert coordinates(500, 375).load([0], spec)[0, 0, :2, :2].tolist() == [[86, 23], [87, 23]]


def test_random_crops_reach_every_place_and_flip_half():
    dataset = coordinates(10, 8)
    crops, again = (dataset.load([0] * 400, RGB, Jitter(np.random.default_rng(1), (0.5, 0.5))) for _ in range(2))
    assert {tuple(crop.min((0, 1))[:2]) for crop in crops} == {(x, y) for x in range(7) for y in range(5)}
    assert 160 < (crops[:, 0, 0, 0] > crops[:, 0, 3, 0]).sum() < 240
    np.testing.assert_array_equal(crops, again)


def test_crop_ratio_is_drawn_from_its_range():
    jitter = Jitter(np.random.default_rng(1), (0.5, 0.8), random_place=False, flip=False, interpolations=("nearest",))
    crops = coordinates(10, 10).load([0] * 100, InputSpec((1, 3, 20, 20)), jitter)
    assert set(crops[:, 0, 0, -1] - crops[:, 0, 0, 0] + 1) == {5, 6, 7}


def test_cntk_text_of_the_logistic_regression(data):
    dataset = open_dataset(data / "cntk/logreg/Test_cntk_text.txt")
    assert dataset.labels[:3].tolist() == [1, 0, 0]
    np.testing.assert_allclose(dataset.load([2, 0], InputSpec((1, 2))), [[1.870621, 1.284107], [3.854499, 4.163941]])


@pytest.mark.parametrize("line", ["|labels 0 0 1 |features 0 2 4 6", "7 |# a |# b |x 1:2 3:6 2:4\t|y 2:1 |other 1"])
def test_cntk_text_pictures_are_planes(line):
    path = text(f"\ufeff{line}\r\n\r\n{line}")
    spec = InputSpec((1, 1, 2, 2), channels_last=True, preprocessing=Preprocessing(scale=0.5))
    assert open_dataset(path).labels.tolist() == [2, 2]
    assert everything(path, spec).tolist() == [[[[0, 2], [1, 3]]]] * 2


@pytest.mark.parametrize(
    "line",
    ["|x 1 |y 0", "|x 1 a |y 0", "|x 1 nan |y 0", "|x 2:1 |y 0", "|x 1 2", "|x 1 2 |y .5", "|x 1 2 |y 0 |y 1", "1 2 0"],
)
def test_bad_cntk_text_names_its_line(line):
    with pytest.raises(UsageError, match=r"data\.txt, line 2"):
        everything(text(f"|x 1 2 |y 1\n{line}\n"), InputSpec((1, 2)))


def test_named_streams():
    path = text("7 |x 0.5 1.5 |y 3:1 |# first\n9 |y 0:1 2:0.5 |x 2 |z 1\n")
    with pytest.warns(UserWarning, match="line 2: too few values"):
        streams = read_streams(path, {"features": TextStream(2, alias="x"), "y": TextStream(4, sparse=True)})
    assert streams["features"].tolist() == [[0.5, 1.5], [2, 0]]
    assert streams["y"].tolist() == [[0, 0, 0, 1], [1, 0, 0.5, 0]]
    with pytest.raises(UsageError, match="line 1: 'x' has 2 values, but its dim is 1"):
        read_streams(path, {"x": TextStream(1)})


def test_mean_image(data):
    path = data / "cntk/vgg/ImageNet1K_mean.xml"
    mean = read_mean_image(path)
    np.testing.assert_allclose(mean[112, 112], (98.91325, 112.13089, 123.33333), rtol=1e-6)
    whole = path.read_text()
    for broken in (whole[:999], whole.replace("<Row>224", "<Row>2"), "<opencv_storage/>"):
        with pytest.raises(UsageError, match=r"mean\.xml as an OpenCV mean file"):
            read_mean_image(text(broken, "mean.xml"))
