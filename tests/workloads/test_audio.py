import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import real_models
import soundfile
from ai_edge_litert.interpreter import Interpreter
from bundles import assert_passes, infer, save_onnx
from scipy.signal import resample_poly
from sounds import plain_loop, recurrent, speech, spoken_cards
from support import cli, cli_json, job_for, virtual

import armbench
from armbench.machines import shipping
from armbench.measure.feeding.state import state_pairs
from armbench.support.errors import UsageError

QUICK = {"processes": 1, "threads": 1}
AT_REST = np.zeros((1, 8), "f4")


def samples_of(path):
    return soundfile.read(path, dtype="float32")[0]


@pytest.mark.parametrize("runtime", ["onnxruntime", "litert", "openvino", "mnn"])
def test_the_state_is_found_and_fed_back_on_each_runtime(runtime):
    result = armbench.run(recurrent(), audio=speech(), runtime=runtime, **QUICK)
    assert (result.check.passed, result.check.frames, result.sound.state) == (True, 16, {"h_out": "h"})
    expected = plain_loop("voice.onnx", samples_of("talk.wav"), 64, AT_REST)
    assert result.outputs["score"].ravel() == pytest.approx(expected, abs=1e-3 if runtime == "mnn" else 1e-5)
    assert next(iter(result.measurements)) == "real_time_factor"


def test_the_real_time_factor_is_the_time_taken_over_the_time_heard(plugins):
    """64 samples last 4 ms."""
    scripted = {"runtime": "scripted", "runtime_option": "ms=3", "max": "real_time_factor=0.5"}
    result = armbench.run(recurrent(), audio=speech(), **scripted, **QUICK)
    assert (result.measurements["real_time_factor"].value, result.gate) == (pytest.approx(0.75), "failed")


def test_a_state_may_start_from_given_values():
    np.savez("first.npz", h=AT_REST + 3)
    result = armbench.run(recurrent(), audio=speech(), input="first.npz", **QUICK)
    expected = plain_loop("voice.onnx", samples_of("talk.wav"), 64, AT_REST + 3)
    assert result.check.passed and result.outputs["score"].ravel() == pytest.approx(expected, abs=1e-5)


def test_frames_may_overlap():
    result = armbench.run(recurrent(), audio=speech(), hop=48, **QUICK)
    expected = plain_loop("voice.onnx", samples_of("talk.wav"), 48, AT_REST, context=16)
    assert result.check.passed and result.outputs["score"].ravel() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "fault", ["pass", "self._inputs[name] = outputs[output] * 0.99", "self._inputs[name] = outputs[output][:, ::-1]"]
)
def test_a_fault_in_the_state_that_is_fed_back_is_caught(fault, monkeypatch):
    sources, right = shipping.sources_of("armbench.pipeline"), "self._inputs[name] = outputs[output]"
    listener = sources["armbench.pipeline.listener"]
    assert right in listener
    monkeypatch.setitem(sources, "armbench.pipeline.listener", listener.replace(right, fault))
    result = armbench.run(recurrent(), audio=speech(), **QUICK)
    assert result.status == "wrong" and "in frame 2 of the sound" in result.check.detail


@pytest.mark.long
def test_silero_runs_in_one_command_as_its_makers_run_it_and_its_bundle_takes_a_file():
    model, sound = real_models.silero_vad(), speech()
    screen = cli("run", model, "--audio", sound, "--save-output", "p.npy").stdout
    assert "stateN feeds state" in screen and "through 16 frames" in screen
    expected = plain_loop(model, samples_of(sound), 512, np.zeros((2, 1, 128), "f4"), 64, sr=np.array(16000))
    assert np.load("p.npy").ravel() == pytest.approx(expected, abs=1e-5) and expected.min() < 0.1 < 0.9 < expected.max()

    named = ["--shape", "input=1,512", "--state", "stateN=state", "--constant", "sr=16000", "--once"]
    cli("run", model, "--audio", sound, *named, "--save-output", "p.npy")
    bare = plain_loop(model, samples_of(sound), 512, np.zeros((2, 1, 128), "f4"), sr=np.array(16000))
    assert np.load("p.npy").ravel() == pytest.approx(bare, abs=1e-5)

    cli("sweep", model, "--audio", sound, "--runtime", "onnxruntime", "--threads", 1, "--processes", 2, "-o", "ship")
    assert_passes()
    frames = json.loads(infer(arguments=[sound, "--json"]).stdout)
    assert [frame["output"] for frame in frames] == pytest.approx(expected, abs=1e-5) and frames[10]["time"] == 0.32
    again = armbench.run("ship", audio=sound, **QUICK)
    assert again.outputs["output"].ravel() == pytest.approx(expected, abs=1e-5)


def test_a_bundle_hears_files_samples_and_a_live_sound_and_holds_none_of_the_users():
    armbench.sweep(recurrent(), audio=speech(), runtime="litert", type="f32", threads=1, once=True, output="ship")
    samples = samples_of("talk.wav")
    expected = plain_loop("voice.onnx", samples, 64, AT_REST)
    assert infer(arguments=["talk.wav"]).stdout.splitlines()[1].startswith("0.004 s  score [0.")
    predict = runpy.run_path("ship/infer.py")["predictor"](pin=False)
    for sound in ("talk.wav", samples, soundfile.read("talk.wav", dtype="int16")[0]):
        assert [frame["score"] for frame in predict(sound)] == pytest.approx(expected, abs=1e-5)
    predict.reset()
    assert [predict.step(part)["score"].item() for part in np.split(samples[:640], 10)] == pytest.approx(
        expected[:10], abs=1e-5
    )
    with pytest.raises(ValueError, match="a step takes 64 samples at 16000 Hz, and not 63"):
        predict.step(samples[:63])
    assert not any(x.any() for x in np.load("ship/silence.npz").values())
    assert not np.isin(np.load("ship/input.npz")["audio"], samples[:64]).any()


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype", "error"),
    [
        ("a.FLAC", 16000, 1, "PCM_16", 1e-5),
        ("a.wav", 16000, 2, "PCM_24", 1e-5),
        ("a.wav", 16000, 1, "FLOAT", 1e-5),
        ("a.wav", 48000, 2, "PCM_16", 0.02),
    ],
)
def test_a_sound_as_people_save_it_gives_the_same_answer(name, rate, channels, subtype, error):
    samples = samples_of(speech())
    soundfile.write(name, np.tile(resample_poly(samples, rate, 16000)[:, None], channels), rate, subtype)
    result = armbench.run(recurrent(), audio=name, sample_rate=16000, once=True, save_output="y.npy")
    assert result.outputs["score"].ravel() == pytest.approx(plain_loop("voice.onnx", samples, 64, AT_REST), abs=error)


def test_a_wav_that_was_written_to_a_pipe_is_whole():
    content = bytearray(Path(speech()).read_bytes())
    content[40:44] = b"\xff\xff\xff\xff"
    Path("piped.wav").write_bytes(content)
    assert armbench.run(recurrent(), audio="piped.wav", once=True).check.passed


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("cut.wav", "cannot read cut.wav: it is cut short"),
        ("cut.flac", "cannot read cut.flac: it is damaged"),
        ("text.wav", "cannot read text.wav: it is damaged, or is no WAV or FLAC file"),
        ("empty.wav", "cannot read empty.wav: it holds no samples"),
        ("nan.wav", "cannot read nan.wav: it holds NaN"),
        ("none.wav", "cannot read none.wav: No such file"),
        ("studio.wav", "studio.wav is at 44100 Hz, and voice states no rate. Give"),
    ],
)
def test_a_bad_sound_gets_one_message(name, cause):
    samples = samples_of(speech())
    soundfile.write("whole.flac", samples, 16000)
    for cut, whole in (("cut.wav", "talk.wav"), ("cut.flac", "whole.flac")):
        Path(cut).write_bytes(Path(whole).read_bytes()[:20000])
    Path("text.wav").write_text("no sound")
    soundfile.write("empty.wav", samples[:0], 16000)
    soundfile.write("nan.wav", samples * np.nan, 16000, "FLOAT")
    soundfile.write("studio.wav", samples, 44100)
    with pytest.raises(UsageError, match=cause):
        armbench.run(recurrent(), audio=name)


@pytest.mark.parametrize(
    ("inputs", "outputs", "pairs"),
    [
        ("h c", "y hn cn", {"hn": "h", "cn": "c"}),
        ("h0 c0", "y cn hn", {"hn": "h", "cn": "c"}),
        ("state", "y stateN", {"stateN": "state"}),
        ("in_cache0 in_cache1", "y out_cache1 out_cache0", {"out_cache0": "in_cache0", "out_cache1": "in_cache1"}),
        ("past.0 past.1", "y present.0 present.1", {"present.0": "past.0", "present.1": "past.1"}),
        ("hidden", "Identity_1", {"Identity_1": "hidden"}),
        ("a b", "y z", None),
        ("far_end", "cleaned", None),
    ],
)
def test_pairs_are_worked_out_only_where_they_are_certain(inputs, outputs, pairs):
    arrays = [dict.fromkeys(names.split(), AT_REST) for names in (inputs, outputs)]
    if pairs:
        found = state_pairs("m", {}, *arrays)
        assert found.keys() == pairs.keys() and all(found[name].startswith(pairs[name]) for name in pairs)
    else:
        with pytest.raises(UsageError, match=f"Give --state OUTPUT={inputs.split()[0]}, or --constant"):
            state_pairs("m", {}, *arrays)


def test_state_and_constants_can_be_named():
    model = recurrent(state=("a", "b"))
    assert "not certain what feeds the input 'a'" in cli("run", model, "--audio", speech(), status=2).stderr
    assert armbench.run(model, audio="talk.wav", state="b=a", once=True).check.frames
    still = armbench.run(model, audio="talk.wav", constant="a=0", once=True, save_output="y.npz")
    forgetful = plain_loop(recurrent("other.onnx", memory=0), samples_of("talk.wav"), 64, AT_REST)
    assert still.outputs["score"].ravel() == pytest.approx(forgetful, abs=1e-5)
    with pytest.raises(UsageError, match=r"'score' is float32 of \(1, 1\), but 'a' is float32 of \(1, 8\)"):
        armbench.run(model, audio="talk.wav", state="score=a")
    with pytest.raises(UsageError, match="--state is for a model that is fed sounds"):
        armbench.run(model, state="b=a")
    with pytest.raises(UsageError, match="no input of lenet takes one row of a sound's samples"):
        armbench.run("lenet", audio="talk.wav")


def by_litert(path, frames):
    model = Interpreter(str(path)).get_signature_runner()
    return np.stack([next(iter(model(x=frame[None].astype("f4")).values())) for frame in frames])


def test_state_that_the_runtime_keeps_is_followed_and_checked(data):
    model, samples = data / "faults/stream_state.tflite", samples_of(speech())[8000:14400]
    soundfile.write("short.wav", samples, 16000)
    result = armbench.run(model, audio="short.wav", **QUICK)
    assert result.sound.is_kept_by_runtime and (result.check.passed, result.check.frames) == (True, 16)
    assert next(iter(result.outputs.values())) == pytest.approx(by_litert(model, samples.reshape(-1, 64)), abs=1e-5)


def test_no_sample_meets_the_state_that_another_left(data):
    model, frames = data / "faults/stream_state.tflite", np.random.default_rng(0).normal(size=(3, 1, 64)).astype("f4")
    with job_for(model) as job:
        answers = job.answers_to([{"x": frame} for frame in frames])
    assert not np.allclose(by_litert(model, frames[:, 0])[1], by_litert(model, frames[1])[0])
    for frame, answer in zip(frames, answers, strict=True):
        assert next(iter(answer.values())) == pytest.approx(by_litert(model, frame)[0], abs=1e-5)


def test_a_folder_of_sounds_calibrates_and_is_scored_over_whole_sequences():
    """The expected figure is from the exported file, in a plain loop that starts afresh for each sound."""
    model, sounds = recurrent(memory=0.98), spoken_cards()
    lowered = {"type": "int8", "calibration": "sounds", "keep_float": "none", "max_loss": "100%"}
    scored = armbench.evaluate(model, "sounds", runtime="litert", **lowered).accuracy
    armbench.export(model, "q.tflite", **lowered)
    signal = noise = 0
    for sound in map(samples_of, sounds):
        floats, run, state = (
            plain_loop(model, sound, 64, AT_REST),
            Interpreter("q.tflite").get_signature_runner(),
            AT_REST,
        )
        for frame, wanted in zip(np.pad(sound, (0, -len(sound) % 64)).reshape(-1, 1, 64), floats, strict=True):
            outputs = run(audio=frame, h=state)
            signal, noise, state = signal + wanted**2, noise + (wanted - outputs["score"].item()) ** 2, outputs["h_out"]
    assert scored.count == 5 and scored.metrics["snr_db"] == pytest.approx(10 * np.log10(signal / noise), abs=0.05)
    assert 0.5 < scored.metrics["agreement"] <= 1


def test_a_sounds_class_is_that_of_its_last_frame():
    graph = """(float[1, 32] x, float[1, 32] state) => (float[1, 2] y, float[1, 32] next_state) <int64[1] all = {1}> {
        next_state = Add(x, state) sum = ReduceSum(next_state, all) less = Neg(sum) y = Concat<axis = 1>(less, sum) }"""
    for label, level in enumerate((-0.1, 0.1)):
        Path(f"set/{label}").mkdir(parents=True)
        for length in range(1, 11):  # each ends on a frame that, by itself, is of the other class
            soundfile.write(f"set/{label}/{length}.wav", np.repeat([*[level] * length, -level / 2], 32), 16000)
    assert (
        cli_json("eval", save_onnx(graph), "--dataset", "set", "--task", "classify")["accuracy"]["metrics"]["top1"] == 1
    )


@pytest.mark.long
def test_a_virtual_board_follows_the_sound_and_holds_its_estimate_to_a_limit():
    result = armbench.run(recurrent(), audio=speech(), host=virtual("pi4"), threads=1, max_latency="4ms")
    assert (result.check.passed, result.check.frames, result.gate) == (True, 16, "passed")
    assert "real_time_factor" not in result.measurements


def test_a_sweep_for_the_most_streams_refuses_models_whose_frames_differ_in_length():
    models = recurrent(), real_models.silero_vad()
    with pytest.raises(UsageError, match=r"one deadline, but voice takes a frame every 4.00 ms and .* every 32.0 ms"):
        armbench.sweep(*models, audio=speech(), streams="max", type="f32")
