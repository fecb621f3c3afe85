"""No real model that its own runtime runs is called WRONG, and nearly all are passed."""

import numpy as np
import pytest
import real_models

import armbench

pytestmark = pytest.mark.slow


def every_real_model(data):
    """Each with the options that it needs."""
    files = [data / name for name in ("onnx/mnist.onnx", *data.names("tflite"), *data.names("modern"))]
    yield from ((path, {}) for path in files if path.suffix in (".onnx", ".tflite") and path.stem != "person_detect")
    yield data / "caffe/lenet.prototxt", {"data": data / "lenet/lenet_iter_9000.caffemodel"}
    for name in real_models.MEDIAPIPE:
        if name != "face_landmark_with_attention":  # LiteRT lacks its custom operators
            yield real_models.mediapipe(name), {}
    for part, shape in real_models.PP_OCR_SHAPES.items():
        yield real_models.pp_ocr(part), {"shape": shape}
    for file in ("onnx/model.onnx", "onnx/model_quantized.onnx"):
        yield real_models.minilm(file), {"dim": "sequence_length=32"}
    sound = np.sin(np.arange(576, dtype=np.float32) / 9)[None] / 3
    np.savez("voice.npz", input=sound, state=np.zeros((2, 1, 128), np.float32), sr=np.array(16000))
    yield real_models.silero_vad(), {"input": "voice.npz"}
    phonemes = np.array([[1, 20, 0, 59, 0, 24, 0, 27, 2]])
    np.savez("text.npz", input=phonemes, input_lengths=[phonemes.size], scales=np.float32([0.667, 1, 0.8]))
    yield real_models.piper(), {"input": "text.npz"}
    yield from ((path, {}) for path in (*map(real_models.vit, ("legacy", "dynamo")), real_models.whisper_encoder()))


def test_each_is_passed_or_has_a_reason_not_to_be(data):
    results = [armbench.run(path, processes=1, warmup=1, runs=1, **options) for path, options in every_real_model(data)]
    for result in results:
        print(result.model.name, result.config.runtime, result.check or result.error)
    assert [result.model.name for result in results if result.status != "ok"] == []
    assert sum(result.check.passed is True for result in results) >= 0.9 * len(results)
