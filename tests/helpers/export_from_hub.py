"""Export a model from Hugging Face's weights: `export_from_hub.py NAME FILE`. A script keeps torch out of tests."""

import sys

import torch
import transformers


def vit():
    model = transformers.ViTForImageClassification.from_pretrained(
        "google/vit-base-patch16-224", attn_implementation="eager"
    )
    return model, "pixel_values", (1, 3, 224, 224), "logits"


def whisper_encoder():
    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny", attn_implementation="eager").encoder
    return model, "input_features", (1, 80, 3000), "last_hidden_state"


if __name__ == "__main__":
    name, path = sys.argv[1:]
    model, input_name, shape, output_name = vit() if name.startswith("vit") else whisper_encoder()
    exporter = (
        {"dynamo": True, "external_data": False} if name.endswith("dynamo") else {"dynamo": False, "opset_version": 17}
    )
    with torch.no_grad():
        torch.onnx.export(
            model.eval(), (torch.zeros(shape),), path, input_names=[input_name], output_names=[output_name], **exporter
        )
