"""Language models as Hugging Face keeps them: a folder of safetensors, a config and a tokenizer."""
