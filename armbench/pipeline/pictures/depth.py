"""Pictures of more than 8 bits, which Pillow would clip, or cut to their high bytes whatever their depth.

Cameras store 10, 12 or 14 bits in files of 16. A picture's brightness may get it refused, but never sets its scale.
"""

from __future__ import annotations

import io
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from armbench.pipeline.pictures.orientation import upright
from armbench.pipeline.pictures.png import png_chunks
from armbench.support.errors import UsageError

if TYPE_CHECKING:
    from PIL import Image

FULL = 65535
DEEPEST_SENSOR = 2**14 - 1
_WHITES = [2**bits - 1 for bits in (1, *range(8, 33))]
_BITS, _PHOTOMETRIC, _MAX_VALUE, _PLANAR, _SAMPLE_FORMAT, _SIGNED_MAX_VALUE = 258, 262, 281, 284, 339, 341
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_REMEDY = (
    "Scale its values to run from 0 to 255 and save it with 8 bits, or state its depth: "
    "in a PNG's sBIT chunk, a PGM's maxval, or a TIFF's MaxSampleValue"
)


def is_deep(image: Any) -> bool:
    """Of a file that is open, and not yet decoded."""
    if image.mode.startswith(("I", "F")):
        return True
    if image.format == "TIFF":
        return max(image.tag_v2.get(_BITS, (1,))) > 8 and image.mode != "CMYK"  # which no camera writes
    if image.format == "PPM":
        return _maxval(image) > 255 and image.tile[0][0] != "ppm_plain"
    return image.format == "PNG" and ";16" in image.tile[0][3]


def in_eight_bits(image: Any, name: str) -> Image.Image:
    """Upright, and scaled so that the white of the file's depth is 255."""
    from PIL import Image

    image.fp.seek(0)
    content = image.fp.read()
    if image.format == "PPM" and image.mode != "F":
        values, white = _of_netpbm(image, content)
    elif image.format == "TIFF":
        values, white = _of_tiff(image, content)
    elif image.format == "PNG":
        values, white = _of_png(image, content)
    else:
        values, white = _values(image, content), None
    white = white or _unstated_white(values)
    if not (white and 0 <= values.min() <= values.max() <= white):
        problem = f"do not fit its range of 0 to {white}" if white else "do not tell which value is white"
        raise UsageError(
            f"cannot tell the depth of {name}: its values, from {values.min():g} to {values.max():g}, {problem}",
            _REMEDY,
        )
    pixels = np.rint(values * np.float32(255 / white)).astype(np.uint8)
    if image.format == "TIFF" and image.tag_v2.get(_PHOTOMETRIC) == 0:  # zero is white
        pixels = 255 - pixels
    return Image.fromarray(pixels)


def _unstated_white(values: np.ndarray) -> int | None:
    if values.dtype.kind == "f":
        return 1 if values.max() <= 1 else None
    widened = not (values % 257).any()  # from 8 bits
    return FULL if values.dtype == np.uint16 and (widened or values.max() > DEEPEST_SENSOR) else None


def _maxval(image: Any) -> int:
    decoder, _, _, arguments = image.tile[0]
    if decoder == "raw" or image.mode == "1":
        return FULL if image.mode == "I" else 255
    return arguments[-1]


def _of_netpbm(image: Any, content: bytes) -> tuple[np.ndarray, int | None]:
    """A maxval of 65535 says nothing, as OpenCV and Pillow write no other."""
    (decoder, _, offset, _), maxval = image.tile[0], _maxval(image)
    if decoder == "ppm_plain":  # Pillow scales these to 16 bits
        return np.asarray(image, np.uint16), None if maxval == FULL else FULL
    shape = (image.height, image.width, *([3] if image.mode == "RGB" else []))
    values = np.frombuffer(content, ">u2", np.prod(shape), offset).reshape(shape)
    return values.astype(np.uint16), None if maxval == FULL else maxval


def _of_tiff(image: Any, content: bytes) -> tuple[np.ndarray, int | None]:
    """Some programs put the brightest pixel in MaxSampleValue, so it counts only where it is a depth's white."""
    tags = image.tag_v2
    if tags.get(_PLANAR) == 2 and len(image.getbands()) > 1:
        raise ValueError("its colours of 16 bits are in separate planes. Save it as a PNG")
    stated = [np.max(tags[tag]) for tag in (_MAX_VALUE, _SIGNED_MAX_VALUE) if tag in tags]
    white = next((int(most) for most in stated if most in _WHITES), 4095 if tags[_BITS][0] == 12 else None)
    values = _values(image, content)
    unsigned = values.dtype == np.int32 and np.max(tags.get(_SAMPLE_FORMAT, 1)) == 1
    return values.astype(np.uint32) if unsigned else values, white


def _of_png(image: Any, content: bytes) -> tuple[np.ndarray, int | None]:
    """With an sBIT chunk, the values should be scaled up to 16 bits, but some cameras leave them as they are."""
    values = _values(image, content).astype(np.uint16)
    stated = dict(png_chunks(io.BytesIO(content))).get(b"sBIT", b"")
    bits = max(stated[: 3 if values.ndim == 3 else 1], default=0)
    if not 8 <= bits <= 16:
        return values, None
    levels, spare = np.arange(2**bits), 16 - bits
    scaled_up = [levels << spare, levels << spare | levels >> (bits - spare), np.rint(levels * FULL / levels[-1])]
    as_they_are = values.max() <= levels[-1] and not np.isin(values, scaled_up).all()
    return values, int(levels[-1]) if as_they_are else FULL


def _values(image: Any, content: bytes) -> np.ndarray:
    """Without any transparency. Pillow keeps only a colour's high byte, so the other byte order gives the low one."""
    if len(image.getbands()) == 1:
        values = _decoded(content)
        return values.astype(values.dtype.newbyteorder("="))
    arguments = image.tile[0][3]
    layout = arguments if isinstance(arguments, str) else arguments[0]
    if layout == "LA;16B":
        return _decoded(content, "RGBA").view(">u2")[..., 0].astype(np.uint16)
    high, low = _decoded(content), _decoded(content, layout[:-1] + _OTHER_ORDER[layout[-1]])
    return (high.astype(np.uint16) << 8 | low)[..., :3]


def _decoded(content: bytes, layout: str | None = None) -> np.ndarray:
    """Upright. `layout` takes the place of what Pillow calls the file's raw mode."""
    from PIL import Image

    image: Any = Image.open(io.BytesIO(content))
    for place, tile in enumerate(image.tile if layout else ()):
        changed = (*tile[:3], layout if isinstance(tile[3], str) else (layout, *tile[3][1:]))
        image.tile[place] = getattr(tile, "_make", tuple)(changed)  # a plain tuple before Pillow 11
    image.load()
    return np.asarray(upright(image))
