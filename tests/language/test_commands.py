"""Language models through each command, on the real llama.cpp."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tiny_language
from support import cli, cli_json, codes
from tiny_language import ONCE, SHORT, converts_to, folder, gguf_file, own_build

import armbench
from armbench.formats.hub.folder import open_folder
from armbench.language.transformer import Reading
from armbench.machines.machine import Machine
from armbench.measure.language.tokens import BUILT_IN_TEXT
from armbench.runtimes import registry
from armbench.runtimes.instance import Instance

pytestmark = pytest.mark.usefixtures("llama")

FLAGS = ["--prompt-tokens", "16", "--generate", "4", "--threads", "1"]


def test_a_run_leads_with_the_rates_and_says_what_the_file_holds():
    screen = cli("run", gguf_file("tiny.gguf", type="Q8_0"), *FLAGS, "--depth", "8", "--processes", "2").stdout
    rows = [line.split("  ")[0] for line in screen.splitlines()]
    assert rows[rows.index("generation rate") :][:4] == ["generation rate", "first token", "prompt rate", "a step"]
    for fact in "100% Q8_0", "a prompt of 16, and 4 generated after 8 others", "8 steps in 2 processes", "passed: KL":
        assert fact in screen
    assert "generation" in cli("report").stdout


def test_a_limit_on_a_rate_is_a_gate():
    model = gguf_file("tiny.gguf")
    assert armbench.run(model, min={"generation_rate": 1e9}, **ONCE).gate == "failed"
    assert armbench.run(model, min={"generation_rate": 1}, max={"first_token_s": "20s"}, **ONCE).gate == "passed"


def test_compare_takes_turns_with_one_model_in_memory_at_a_time(monkeypatch):
    alive, most, load, close = set(), [], Instance.load, Instance.close
    monkeypatch.setattr(
        Instance, "load", lambda *given: (alive.add(given[0]), most.append(len(alive)), load(*given))[2]
    )
    monkeypatch.setattr(Instance, "close", lambda one: (alive.discard(one), close(one))[1])
    report = armbench.compare(gguf_file("a.gguf"), gguf_file("b.gguf", type="Q8_0"), processes=3, **SHORT)
    assert (report.status, report.by, report.sets, max(most)) == ("ok", "generation_rate", 3, 1)


def test_the_perplexity_is_that_of_the_whole_text_in_passages():
    """The text has more tokens than one passage takes."""
    tokens = tiny_language.tokenizer().encode(BUILT_IN_TEXT.read_text()).ids[:700]
    transformer, surprises = open_folder(Path(folder("tiny")), "tiny").language.transformer(), []
    for passage in tokens[:512], tokens[512:]:
        (logits,) = transformer.logits([Reading(passage[:-1])])
        surprises += list(np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(logits)), passage[1:]])
    result = armbench.evaluate(gguf_file("tiny.gguf"), limit=700, threads=1)
    assert result.accuracy.count == 698
    assert result.accuracy.metrics["perplexity"] == pytest.approx(np.exp(np.mean(surprises)), rel=2e-3)
    assert result.accuracy.metrics["kl"] < 1e-4


def test_a_lone_file_gets_a_divergence_from_the_float_model_that_is_named():
    def scored(type, **more):
        return armbench.evaluate(gguf_file(f"{type}.gguf", type=type, **more), reference="tiny", limit=200, threads=1)

    alone = armbench.evaluate(gguf_file("alone.gguf", type="Q8_0"), limit=50, threads=1)
    assert (list(alone.accuracy.metrics), "only-perplexity" in codes(alone)) == (["perplexity"], True)
    folder("tiny")
    fine, coarse, other = scored("Q8_0"), scored("Q4_0"), scored("F16", seed=1)
    assert 0 < 30 * fine.accuracy.metrics["kl"] < coarse.accuracy.metrics["kl"] < 1 < other.accuracy.metrics["kl"]
    assert (fine.quality.passed, other.status, other.gate) == (True, "ok", "failed")


def test_a_text_as_windows_saves_it_gives_the_same_score():
    text, model = "One line of text,\nand then another.\n", gguf_file("tiny.gguf")
    Path("plain.txt").write_text(text)
    Path("windows.txt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    plain, windows = (
        armbench.evaluate(model, name, threads=1).accuracy.metrics for name in ("plain.txt", "windows.txt")
    )
    assert plain == windows


@pytest.mark.long
def test_a_sweep_tries_each_variant_and_ships_one_that_answers_through_its_template(monkeypatch, own_cache):
    converts_to(monkeypatch)
    monkeypatch.setattr(registry, "BUILT_IN", ("litert", "llama.cpp"))
    report = armbench.sweep(folder("tiny"), max={"kl": 0.01}, output="ship", limit=200, processes=2, **SHORT)
    by_type = {entry.result.model.type: entry for entry in report.entries}
    assert by_type.keys() == {"f16", "q8_0", "q4_k_m", "q4_0"}
    assert (report.status, report.by) == ("ok", "generation_rate")
    assert report.best.command in (by_type["f16"].command, by_type["q8_0"].command)
    assert by_type["f16"].front
    assert (by_type["q4_0"].out, by_type["q8_0"].quality.passed) == ("degraded", True)
    assert {
        row["type"] for row in cli_json("report")["results"] if row["kind"] == "run" and "degraded" in row["marks"]
    } >= {"q4_0"}

    chat = json.loads(Path("ship/manifest.json").read_text())["chat"]
    assert (chat["before"], chat["after"]) == ("<|start|>user\n", "<|end|>\n<|start|>assistant\n")
    assert armbench.run("ship", **ONCE).status == "ok"


def infer(*arguments, **settings):
    return subprocess.run([sys.executable, "ship/infer.py", *arguments], capture_output=True, text=True, **settings)


@pytest.mark.long
def test_a_bundle_says_what_the_reference_would():
    assert (
        armbench.sweep(
            gguf_file("tiny.gguf", type="F32"), type="f32", output="ship", limit=50, processes=2, **SHORT
        ).status
        == "ok"
    )
    assert list(Path("ship/library").glob("libllama.so*"))
    transformer, words = open_folder(Path(folder("tiny")), "tiny").language.transformer(), tiny_language.tokenizer()
    tokens = words.encode("<|start|>user\nWho is Alice?<|end|>\n<|start|>assistant\n").ids
    for _ in range(3):
        tokens.append(int(next(transformer.logits([Reading(tokens)]))[-1].argmax()))
    assert json.loads(infer("Who is Alice?", "--json").stdout)["text"].startswith(words.decode(tokens[-3:]))
    assert infer().stdout.endswith("passed\n")
    for prompt, message in ("", "holds no text"), ("a<|end|>b", "ends a turn"), ("word " * 1000, "context holds 1,024"):
        assert message in infer(prompt).stderr


def test_a_users_own_build_runs_over_ssh(board):
    result = armbench.run(gguf_file("tiny.gguf"), host=board, runtime_option={"library": own_build()}, **ONCE)
    assert (result.status, result.config.runtime_version) == ("ok", "own build")
    lacks_kernels = "avx2" in result.system.features and "AVX2" not in result.config.kernels
    assert ("plain-kernels" in codes(result)) == lacks_kernels


@pytest.mark.parametrize(("kernels", "is_marked"), [("NEON", True), ("NEON FP16_VA DOTPROD", False)])
def test_a_build_that_lacks_the_cpus_kernels_is_marked(kernels, is_marked):
    from armbench.results.record import Config, ModelInfo, Result, System

    ran = {"config": Config(kernels=kernels), "system": System(features=["asimd", "asimddp"])}
    result = Result(schema=2, status="ok", procedure="warm", model=ModelInfo(name="any"), **ran)
    assert bool(list(registry.named("llama.cpp").notices(result))) == is_marked


def test_a_model_that_cannot_fit_is_refused_before_it_is_converted_or_loaded(monkeypatch):
    monkeypatch.setattr(Machine, "available_bytes", lambda machine: 1_000_000)
    monkeypatch.setattr(Instance, "load", None)
    for model in gguf_file("tiny.gguf"), folder("tiny"):
        with pytest.raises(armbench.UsageError, match=r"tiny needs at least 3\.\d+ MB, and only 1.00 MB"):
            armbench.run(model, **ONCE)


def cut_to(length):
    def make():
        path = Path(gguf_file("tiny.gguf"))
        path.write_bytes(path.read_bytes()[:length])

    return make


def with_text(content):
    return lambda: (gguf_file("tiny.gguf"), Path("notes.txt").write_bytes(content))


def plain():
    gguf_file("tiny.gguf", type="Q8_0")


BAD = [
    (cut_to(-1), "run tiny.gguf", "cannot read tiny.gguf: it is cut short"),
    (cut_to(3000), "run tiny.gguf", "cannot read tiny.gguf: it is cut short"),
    (cut_to(0), "run tiny.gguf", "cannot read tiny.gguf: it is not a GGUF file"),
    (
        lambda: gguf_file("tiny.gguf", architecture="warp"),
        "run tiny.gguf",
        "cannot load tiny.gguf: unknown model architecture: 'warp'",
    ),
    (
        lambda: folder("tiny", architectures=["BertModel"]),
        "run tiny",
        "tiny is not a language model that continues text",
    ),
    (plain, "run tiny.gguf --prompt-tokens 1025", "tiny's context holds 1,024 tokens, and the prompt has 1,025"),
    (plain, "run tiny.gguf --depth 1000", "generating would take it to 1,128"),
    (plain, "run tiny.gguf --type f16", "tiny is q8_0 and cannot be made f16"),
    (plain, "run tiny.gguf --runtime litert", "litert runs no language models; use --runtime llama.cpp"),
    (plain, "run tiny.gguf --runtime genai", "onnxruntime-genai cannot run tiny.gguf"),
    (plain, "run tiny.gguf --streams 2", "--streams does not apply to tiny, which is a language model"),
    (plain, "run tiny.gguf --runtime-option library=.", "holds no libllama.so"),
    (plain, "run lenet --runtime llama.cpp", "llama.cpp runs only language models"),
    (plain, "run lenet --generate 5", "--generate is for a language model"),
    (plain, "sweep tiny.gguf lenet", "language models cannot be swept together with other models"),
    (plain, "profile tiny.gguf", "profile does not take tiny, which is a language model"),
    (
        plain,
        "eval tiny.gguf --max kl=0.1",
        "kl is measured against the float model of tiny. Name that with --reference",
    ),
    (plain, "eval lenet", "`eval` needs samples to score"),
    (with_text(b" \r\n"), "eval tiny.gguf --dataset notes.txt", "notes.txt holds no text"),
    (with_text(b""), "sweep tiny.gguf --dataset notes.txt", "notes.txt holds no text"),
    (with_text(b"a"), "eval tiny.gguf --dataset notes.txt", "notes.txt holds just one token"),
    (with_text("Some words".encode("utf-16")), "eval tiny.gguf --dataset notes.txt", "notes.txt: it is not UTF-8 text"),
]


@pytest.mark.parametrize(("make", "line", "message"), BAD, ids=[message for *_, message in BAD])
def test_bad_input_gets_one_clear_message(make, line, message):
    from armbench.cli import commands

    make()
    with pytest.raises(armbench.UsageError) as refusal:
        commands.main(line.split(), "armbench", standalone_mode=False)
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_a_damaged_header_never_gives_a_traceback():
    from armbench.runtimes.llama_cpp.file import open_gguf

    whole, random, refused = Path(gguf_file("tiny.gguf", type="Q4_0")).read_bytes(), np.random.default_rng(0), 0
    end = whole.rindex(b"blk.1.ffn_up.weight") + 60
    for place in [*random.integers(4, 600, 100), *random.integers(end - 1300, end, 100)]:
        Path(f"{place}.gguf").write_bytes(whole[:place] + random.bytes(1) + whole[place + 1 :])
        try:
            language = open_gguf(Path(f"{place}.gguf"), "gguf").language
            language.transformer(), language.vocabulary()
        except armbench.UsageError:
            refused += 1
        Path(f"{place}.gguf").unlink()
    assert refused > 20


def test_a_genai_folder_that_names_a_library_is_refused():
    Path("theirs").mkdir()
    config = {"model": {"decoder": {"session_options": {"custom_ops_library": "./theirs.so"}}}}
    Path("theirs/genai_config.json").write_text(json.dumps(config))
    with pytest.raises(armbench.UsageError, match="runs no code that comes with a model"):
        armbench.run("theirs")


def test_a_gguf_file_on_the_hub_is_fetched_by_its_name(monkeypatch):
    asked = []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *name: asked.append(name) or gguf_file("tiny.gguf"))
    assert armbench.run("hf:owner/name/small/tiny.gguf", **ONCE).status == "ok"
    assert asked == [("owner/name", "small/tiny.gguf")]


def test_a_sweep_of_a_file_in_floats_tries_the_file_itself_too():
    runtime = registry.named("llama.cpp")
    model = runtime.format.open(Path(gguf_file("tiny.gguf", type="F32")), None)
    assert runtime.swept_types(model, None) == ["f32", "f16", "q8_0", "q4_k_m", "q4_0"]


def test_a_password_that_lies_beside_a_tokenizer_is_no_part_of_the_model():
    source = Path(folder("tiny"))
    for name in "token.json", "hf_token.json":
        (source / name).write_text('{"secret": 1}')
    names = {path.name for path in open_folder(source, "tiny").file.paths}
    assert names == {"config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}
