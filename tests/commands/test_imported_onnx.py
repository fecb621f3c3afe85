"""Today's models, from the ONNX files that people have, pass their check on LiteRT and on onnxruntime."""

import pytest
import real_models
from PIL import Image, ImageDraw
from real_models import PP_OCR_SHAPES
from support import codes, virtual

import armbench

pytestmark = pytest.mark.slow

SHARED = {"yolo11n": "yolo11n_random", "yolox": "yolox_nano", "mobilevit": "mobilevit_xxs_random"}
MODELS = [*SHARED, "vit_legacy", "vit_dynamo", "minilm", "whisper", *(f"ocr_{part}" for part in PP_OCR_SHAPES)]


def page_of_text():
    """In noise, the detector finds nothing, and any answer near zero would pass."""
    page = Image.new("RGB", (320, 320), "white")
    ImageDraw.Draw(page).text((20, 20), "Arm boards 2468\n" * 7, "black", font_size=34)
    page.save("text.png")
    return "text.png"


def path_and_options(name, data):
    match name.split("_"):
        case "vit", exporter:
            return real_models.vit(exporter), {}
        case "ocr", part:
            return real_models.pp_ocr(part), {
                "shape": PP_OCR_SHAPES[part],
                "image": page_of_text(),
                "mean": 127.5,
                "std": 127.5,
            }
        case ["minilm"]:
            return real_models.minilm(), {"dim": "sequence_length=16"}
        case ["whisper"]:
            return real_models.whisper_encoder(), {}
    return data / f"modern/{SHARED[name]}.onnx", {}


def passing_runs(name, data, **more):
    path, options = path_and_options(name, data)
    results = [armbench.run(path, runtime=x, once=True, **options, **more) for x in ("litert", "onnxruntime")]
    for result in results:
        assert result.status == "ok", result.error or result.check
        assert (result.check.passed, result.check.reference, result.config.precision) == (True, "numpy", "f32")
        assert result.check.max_error < 1e-3, result.check
    return results


@pytest.mark.parametrize("name", MODELS)
def test_it_passes_in_f32(name, data):
    converted, original = passing_runs(name, data)
    assert original.model.artifact == "original"
    # XNNPACK has no lookup, which a model of text starts with.
    assert ("outside-delegate" in codes(converted)) == (name == "minilm")


@pytest.mark.parametrize("name", ["yolo11n", "minilm"])
def test_it_passes_on_emulated_arm(name, data):
    passing_runs(name, data, host=virtual("pi5"))
