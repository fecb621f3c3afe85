"""What every adapter for language models must do. The expected logits are the NumPy reference's."""

import importlib
import importlib.util
from pathlib import Path

import numpy as np
import pytest
import tiny_language
from support import job_for
from tiny_language import folder, gguf_file, own_build

from armbench.formats.hub.folder import open_folder
from armbench.language.transformer import Reading
from armbench.runtimes import registry
from armbench.worker.adapter import Settings

TOKENS = np.random.default_rng(0).integers(2, tiny_language.WORDS, 40).tolist()


def for_llama_cpp(source):
    options = {} if importlib.util.find_spec("armbench_llama_cpp") else {"library": own_build()}
    return gguf_file(Path(source).with_suffix(".gguf"), type="F32"), options


def for_genai(source):
    with job_for(source, runtime="onnxruntime-genai", type="f32", no_check=True) as job:
        return job.path, {}


FILES = {"llama.cpp": for_llama_cpp, "onnxruntime-genai": for_genai}
NEEDS_TORCH = {"onnxruntime-genai": pytest.mark.slow}


def test_every_runtime_for_language_models_is_tried_here():
    assert FILES.keys() == {runtime.name for runtime in registry.built_in() if runtime.for_language}


@pytest.fixture(scope="module", params=[pytest.param(name, marks=NEEDS_TORCH.get(name, ())) for name in FILES])
def loading(request, tmp_path_factory):
    """Gives a function that loads the model, its file, and the logits of TOKENS."""
    source = folder(tmp_path_factory.mktemp("language") / "tiny")
    path, options = FILES[request.param](source)
    adapter = importlib.import_module(registry.named(request.param).adapter)
    (expected,) = open_folder(Path(source), "tiny").language.transformer().logits([Reading(TOKENS)])

    def load(path=path, threads=1, context=64):
        return adapter.Model(str(path), Settings(threads=threads, options=options, context=context))

    return load, Path(path), expected


def is_close(actual, expected):
    return actual.shape == expected.shape and np.abs(actual - expected).max() < 0.05 < expected.std()


def test_a_prompt_gives_the_logits_of_its_last_token_or_of_every_one(loading):
    load, _, expected = loading
    model = load()
    model.prompt(TOKENS[:10])
    assert is_close(model.logits(), expected[9:10])
    model.prompt(TOKENS[10:], every=True)
    assert is_close(model.logits(), expected[10:])
    assert (model.length(), model.vocabulary_size) == (len(TOKENS), tiny_language.WORDS)


def test_steps_go_on_from_a_prompt_or_from_nothing(loading):
    load, _, expected = loading
    model = load()
    for start in 20, 0:
        assert model.reset()
        assert model.length() == 0
        model.prompt(TOKENS[:start]) if start else None
        for place in range(start, start + 3):
            model.step(TOKENS[place])
            assert is_close(model.logits(), expected[place : place + 1])


def test_its_whole_context_can_be_filled_and_more_can_be_reserved(loading):
    load, _, expected = loading
    model = load(context=8)
    model.set_inputs({"tokens": np.array(TOKENS[:8])})
    for _ in range(20):
        model.infer()
    model.reserve(tiny_language.CONTEXT)
    model.prompt(TOKENS)
    assert is_close(model.logits(), expected[-1:])
    model.prompt([5] * (tiny_language.CONTEXT - len(TOKENS)))


def test_its_tokenizer_is_the_models(loading):
    model, text = loading[0](), "Alice's café, 42 £."
    tokens = model.encode(text)
    assert tokens == tiny_language.tokenizer().encode(text).ids
    assert model.decode(tokens) == text
    assert [model.is_end(token) for token in model.encode("a<|end|>", True)] == [False, True]


def test_it_reports_its_threads(loading):
    assert [loading[0](threads=count).describe().threads for count in (1, 2)] == [1, 2]


def test_a_bad_file_raises_and_does_not_crash(loading):
    load, path, _ = loading
    Path(path.name).write_bytes(path.read_bytes()[:200])
    with pytest.raises(Exception, match=r"cannot load|line \d+"):
        load(Path(path.name).absolute())
