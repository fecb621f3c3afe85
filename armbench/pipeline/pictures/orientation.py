"""EXIF's rotation."""

from __future__ import annotations

from typing import Any

ORIENTATION_TAG = 0x0112


def upright(image: Any) -> Any:
    """Pillow would copy one that already is."""
    from PIL import ImageOps

    return ImageOps.exif_transpose(image) if image.getexif().get(ORIENTATION_TAG, 1) != 1 else image
