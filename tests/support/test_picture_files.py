import io
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from armbench.datasets.opening import open_dataset
from armbench.graph.model import InputSpec
from armbench.pipeline.pictures import open_picture, picture_size
from armbench.support.errors import UsageError

GREY = np.array([[0, 51, 102, 153], [204, 255, 17, 85]])
COLOUR = np.stack([GREY, 255 - GREY, GREY // 2], -1)
DARK = GREY // 17
# From the EXIF standard's account of where the stored first row and first column lie.
UPRIGHT = {
    1: lambda stored: stored,
    2: np.fliplr,
    3: lambda stored: np.rot90(stored, 2),
    4: np.flipud,
    5: lambda stored: stored.swapaxes(0, 1),
    6: lambda stored: np.rot90(stored, -1),
    7: lambda stored: np.rot90(stored, 2).swapaxes(0, 1),
    8: np.rot90,
}


def deepened(pixels, bits):
    return np.rint(pixels / 255 * (2**bits - 1)).astype(np.uint32 if bits > 16 else np.uint16)


def chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def png(values, bits=None, late=b""):
    height, width, channels = np.atleast_3d(values).shape
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 16, [0, 4, 2, 6][channels - 1], 0, 0, 0))
    depth = chunk(b"sBIT", bytes([bits] * channels)) if bits else b""
    rows = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)))
    return b"\x89PNG\r\n\x1a\n" + header + depth + rows + late + chunk(b"IEND", b"")


def netpbm(values, bits=16):
    header = f"P{3 + values.ndim} {values.shape[1]} {values.shape[0]} {2**bits - 1}\n"
    return header.encode() + values.astype(">u2").tobytes()


def tiff(values, bits=None, order="<", deflate=False, tags=(), packed=None):
    height, width, channels = np.atleast_3d(values).shape
    strip = packed or values.astype(values.dtype.newbyteorder(order)).tobytes()
    strip = zlib.compress(strip) if deflate else strip
    fields = {256: width, 257: height, 258: values.itemsize * 8, 259: 8 if deflate else 1, 262: 1 + (channels > 1)}
    fields |= {273: 8, 277: channels, 278: height, 279: len(strip), 339: "uif".index(values.dtype.kind) + 1}
    fields |= ({281: 2**bits - 1} if bits else {}) | dict(tags)
    entries = b"".join(struct.pack(order + "HHIHxx", tag, 3, 1, value) for tag, value in sorted(fields.items()))
    start = (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, 8 + len(strip))
    return start + strip + struct.pack(order + "H", len(fields)) + entries + bytes(4)


WRITERS = {
    "png": png,
    "netpbm": netpbm,
    "tiff": tiff,
    "big-endian tiff": lambda *given: tiff(*given, order=">"),
    "compressed tiff": lambda *given: tiff(*given, deflate=True),
}


def read(content):
    Path("picture").write_bytes(content)
    return np.asarray(open_picture("picture", "picture")).tolist()


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("pixels", [GREY, COLOUR, DARK, COLOUR // 17])
@pytest.mark.parametrize("bits", [10, 12, 14])
def test_a_stated_depth_sets_the_scale_however_dark_the_picture(kind, pixels, bits):
    assert read(WRITERS[kind](deepened(pixels, bits), bits)) == pixels.tolist()


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("pixels", [GREY, COLOUR, GREY // 3, DARK, 0 * GREY])
def test_sixteen_bits(kind, pixels):
    assert read(WRITERS[kind](deepened(pixels, 16))) == pixels.tolist()


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("pixels", [GREY, COLOUR])
@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_fewer_bits_in_a_file_of_sixteen_are_refused_unless_stated(kind, pixels, bits):
    with pytest.raises(UsageError, match=f"^cannot tell the depth of picture: .* 0 to {2**bits - 1}, .* sBIT"):
        read(WRITERS[kind](deepened(pixels, bits)))


def test_a_camera_s_twelve_bits_do_not_turn_black(data):
    with pytest.raises(UsageError, match=r"depth of grey\.png: its values, from 64 to 3104.* save it with 8 bits"):
        open_picture(data / "cases/grey12_in16.png", "grey.png")


@pytest.mark.parametrize("pixels", [GREY, DARK, COLOUR // 17])
def test_a_png_whose_values_are_scaled_up_as_its_standard_says(pixels):
    twelve = deepened(pixels, 12)
    for values in (twelve << 4, twelve << 4 | twelve >> 8, np.rint(twelve / 4095 * 65535)):
        assert read(png(values, 12)) == pixels.tolist()
    assert read(png(deepened(pixels, 16) ^ 1, 16)) == pixels.tolist()


@pytest.mark.parametrize("pixels", [GREY, COLOUR])
def test_transparency_says_nothing_of_the_depth(pixels):
    values = np.dstack([deepened(pixels, 12), np.full(GREY.shape, 65535)])
    assert read(png(values, 12)) == pixels.tolist()
    with pytest.raises(UsageError, match="cannot tell the depth"):
        read(png(values))


def test_other_deep_files():
    twelve = deepened(GREY, 12)
    packed = bytes.fromhex("".join(f"{value:03x}" for value in twelve.ravel()))
    for content in (
        tiff(twelve, tags={258: 12}, packed=packed),
        tiff(twelve.astype(np.int32), 12),
        tiff(twelve.astype(np.int16), 12),
        tiff(np.float32(GREY / 255)),
        tiff(np.float32(GREY), 8),
        tiff(deepened(255 - GREY, 16), tags={262: 0}),
        f"P2 4 2 4095 {' '.join(map(str, twelve.ravel()))}\n".encode(),
    ):
        assert read(content) == GREY.tolist()
    assert read(tiff(np.float32(DARK / 255))) == DARK.tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (tiff(np.float32(GREY)), "from 0 to 255, do not tell which value is white"),
        (tiff(np.float32(GREY / 255 - 0.5)), "do not fit its range of 0 to 1"),
        (tiff(np.float32(GREY * np.nan)), "from nan to nan"),
        (tiff(np.int16(GREY - 100), 8), "from -100 to 155"),
        (tiff(deepened(GREY, 32)), "from 0 to 4.29"),
        (tiff(deepened(GREY, 12), 10), "do not fit its range of 0 to 1023"),
        (tiff(np.uint16(GREY * 10), tags={281: 2550}), "do not tell"),
        (tiff(deepened(COLOUR, 16), tags={284: 2}), "separate planes"),
        (tiff(np.float32(COLOUR / 255)), "float colour. Save it as a PNG"),
        (tiff(deepened(GREY, 10), tags={258: 10}), "10-bit"),
        (netpbm(deepened(GREY, 12), 12)[:-3], "cannot read picture"),
        (png(deepened(COLOUR, 16))[:60], "cannot read picture"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_deep_file_is_refused(content, message):
    with pytest.raises(UsageError, match=message):
        read(content)


@pytest.mark.parametrize("orientation", UPRIGHT)
@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize(
    ("name", "how"),
    [("a.jpg", {}), ("a.png", {}), ("a.webp", {}), ("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"})],
)
def test_every_orientation(orientation, mode, name, how):
    stored = GREY.repeat(16, 0).repeat(16, 1).astype(np.uint8)
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).convert(mode).save(name, exif=exif, lossless=True, **how)
    upright = UPRIGHT[orientation](stored)
    for source in (name, io.BytesIO(Path(name).read_bytes())):
        assert picture_size(source, name) == upright.shape[::-1]
        np.testing.assert_allclose(np.asarray(open_picture(source, name).convert("L"), int), upright, atol=2)


@pytest.mark.parametrize("orientation", UPRIGHT)
@pytest.mark.parametrize("pixels", [GREY, COLOUR])
def test_every_orientation_of_a_deep_picture_and_of_tags_that_come_late(orientation, pixels):
    exif = Image.Exif()
    exif[0x0112] = orientation
    values, upright = deepened(pixels, 12), UPRIGHT[orientation](pixels)
    for content in (tiff(values, 12, tags=exif), png(values, 12, chunk(b"eXIf", exif.tobytes()[6:]))):
        assert read(content) == upright.tolist()
        assert picture_size("picture", "picture") == upright.shape[1::-1]


def test_a_tiff_on_its_side(data):
    path = data / "cases/exif6.tif"  # stored 300 wide and 451 high
    assert picture_size(path, "") == open_picture(path, "").size == (451, 300)


def test_ordinary_suffixes_are_pictures():
    Path("set").mkdir()
    picture = Image.new("RGB", (16, 16), (200, 100, 50))
    for suffix in ("jfif", "JPE", "jp2", "tga", "pnm", "dib"):
        picture.save(f"set/a.{suffix}")
    for suffix in ("HEIC", "heif", "jpg"):  # a phone's picture is often renamed
        pillow_heif.from_pillow(picture).save(f"set/a.{suffix}")
    pixels = open_dataset("set", False).load(range(9), InputSpec((1, 4, 4, 3), channels_last=True))
    assert abs(pixels - [200, 100, 50]).max() < 4


def test_heif_without_its_package_says_what_to_install(monkeypatch):
    pillow_heif.from_pillow(Image.new("RGB", (16, 16))).save("a.heic")
    for module in ("pillow_heif", "pi_heif"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UsageError, match=r"reading a\.heic needs .* pip install pillow-heif"):
        open_picture("a.heic", "a.heic")


def test_a_heif_that_is_cut_short_is_named():
    pillow_heif.from_pillow(Image.effect_noise((64, 64), 50)).save("a.heic")
    for end in (40, -200):
        with pytest.raises(UsageError, match="cannot read picture"):
            read(Path("a.heic").read_bytes()[:end])
