"""Tiny language models with random weights, written with no torch: as Hugging Face folders, and as GGUF files."""

import functools
import importlib.util
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import PYTHONS, missing, needs

from armbench.measure.language.tokens import BUILT_IN_TEXT

WIDTH, INNER, LAYERS, HEADS, KV_HEADS, HEAD, WORDS, CONTEXT, BASE = 256, 768, 2, 4, 2, 64, 500, 1024, 10_000.0
TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}{{ eos_token }}\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
SHORT = {"prompt_tokens": 16, "generate": 4, "threads": 1}
ONCE = {**SHORT, "once": True}
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def llama(monkeypatch):
    """Workers find a llama.cpp: the one that `setup` has installed, or else conda-forge's."""
    needs("gguf")
    if not importlib.util.find_spec("armbench_llama_cpp"):
        monkeypatch.setenv("PYTHONPATH", str(Path(own_build()).parent / "site"))
        monkeypatch.setenv("LD_LIBRARY_PATH", own_build())  # for a bundle's copy, which needs conda-forge's BLAS


def own_build():
    if not (PYTHONS / "llama/lib/libllama.so").exists():
        missing("llama.cpp, which tools/test-runtimes installs")
    return str(PYTHONS / "llama/lib")


@functools.cache
def tokenizer():
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    made = Tokenizer(models.BPE())
    made.pre_tokenizer, made.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    settings = {"special_tokens": ["<|start|>", "<|end|>"], "initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}
    made.train([str(BUILT_IN_TEXT)], trainers.BpeTrainer(vocab_size=WORDS, show_progress=False, **settings))
    return made


def weights(kind, words=WORDS, seed=0):
    """By transformers' names. They are large enough for attention to matter."""
    random = np.random.default_rng(seed)

    def matrix(rows, columns):
        return random.normal(0, columns**-0.5, (rows, columns))

    def norm(size):
        return random.uniform(0.7, 1.3, size)

    found = {"model.embed_tokens.weight": 3 * matrix(words, WIDTH), "model.norm.weight": norm(WIDTH)}
    found |= {"lm_head.weight": 3 * matrix(words, WIDTH)} if kind == "llama" else {}
    for layer in range(LAYERS):
        own = {"input_layernorm.weight": norm(WIDTH), "post_attention_layernorm.weight": norm(WIDTH)}
        for part, heads in ("q", HEADS), ("k", KV_HEADS), ("v", KV_HEADS):
            own[f"self_attn.{part}_proj.weight"] = matrix(heads * HEAD, WIDTH)
            own |= {f"self_attn.{part}_proj.bias": random.normal(0, 0.3, heads * HEAD)} if kind == "qwen2" else {}
            own |= {f"self_attn.{part}_norm.weight": norm(HEAD)} if kind == "qwen3" and part != "v" else {}
        own |= {"self_attn.o_proj.weight": matrix(WIDTH, HEADS * HEAD), "mlp.down_proj.weight": matrix(WIDTH, INNER)}
        own |= {"mlp.gate_proj.weight": matrix(INNER, WIDTH), "mlp.up_proj.weight": matrix(INNER, WIDTH)}
        found |= {f"model.layers.{layer}.{name}": values for name, values in own.items()}
    return {name: values.astype(np.float32) for name, values in found.items()}


def folder(path, kind="llama", real_tokenizer=False, **settings):
    """llama.cpp's converter takes only a tokenizer that it knows, such as SmolLM2's."""
    from safetensors.numpy import save_file

    path = Path(path)
    path.mkdir(parents=True, exist_ok=True)
    words, end = (49152, 2) if real_tokenizer else (WORDS, 1)
    save_file(weights(kind, words), path / "model.safetensors", {"format": "pt"})
    config = {
        "architectures": [f"{kind.capitalize()}ForCausalLM"],
        "model_type": kind,
        "hidden_size": WIDTH,
        "intermediate_size": INNER,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KV_HEADS,
        "head_dim": HEAD,
        "vocab_size": words,
        "max_position_embeddings": CONTEXT,
        "rms_norm_eps": 1e-5,
        "rope_theta": BASE,
        "tie_word_embeddings": kind != "llama",
        "bos_token_id": end - 1,
        "eos_token_id": end,
    }
    (path / "config.json").write_text(json.dumps(config | settings))
    if real_tokenizer:
        from huggingface_hub import hf_hub_download

        for name in "tokenizer.json", "tokenizer_config.json":
            shutil.copyfile(hf_hub_download(SMOL, name), path / name)
    else:
        tokenizer().save(str(path / "tokenizer.json"))
        about = {"tokenizer_class": "GPT2Tokenizer", "bos_token": "<|start|>", "eos_token": "<|end|>"}
        (path / "tokenizer_config.json").write_text(json.dumps(about | {"chat_template": TEMPLATE}))
    return str(path)


def gguf_file(path, kind="llama", type="F16", base=BASE, architecture=None, has_tokenizer=True, seed=0):
    """The same model as `folder` writes, by the `gguf` package's own writer and quantiser."""
    import gguf

    writer, stored = gguf.GGUFWriter(path, architecture or kind), gguf.GGMLQuantizationType[type]
    writer.add_file_type(gguf.LlamaFileType["ALL_F32" if type == "F32" else f"MOSTLY_{type}"])
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(INNER)
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(base)
    writer.add_vocab_size(WORDS)
    _add_tokenizer(writer) if has_tokenizer else writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[kind.upper()], LAYERS)
    for name, values in weights(kind, seed=seed).items():
        if kind == "llama" and name.endswith(("q_proj.weight", "k_proj.weight")):
            order = np.arange(len(values)).reshape(-1, 2, HEAD // 2).transpose(0, 2, 1).ravel()
            values = values[order]
        own = stored if values.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, (".weight", ".bias")), gguf.quantize(values, own), raw_dtype=own)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return str(path)


def _add_tokenizer(writer):
    model = json.loads(tokenizer().to_str())["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(model["vocab"], key=model["vocab"].get))
    writer.add_token_types([3, 3] + [1] * (WORDS - 2))
    writer.add_token_merges([" ".join(pair) for pair in model["merges"]])
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(1)
    writer.add_add_bos_token(False)
    writer.add_chat_template(TEMPLATE)


def damage_a_block(path, name="blk.1.ffn_down.weight"):
    """Gives one block of 32 weights another scale, as a flipped bit would."""
    import gguf

    (tensor,) = (one for one in gguf.GGUFReader(path, "r+").tensors if one.name == name)
    tensor.data[7, :2].view(np.float16)[0] *= 256
    tensor.data.flush()
    return path


def converts_to(monkeypatch, **how):
    """Stands in for llama.cpp's converter, which needs torch. `how` may plant a fault of conversion."""
    from armbench.runtimes.llama_cpp.format import GGUF

    then = how.pop("then", str)

    def make(model, precision, path):
        type = precision.type.upper().replace("Q4_K_M", "Q4_1")  # the `gguf` package makes no K types
        return [Path(then(gguf_file(path, model.language.architecture, type, **how)))]

    monkeypatch.setattr(GGUF, "make", make)
