"""--verbose."""

import json
import subprocess

from support import ARMBENCH, cli

import armbench


def verbosely(*arguments):
    return subprocess.run([*ARMBENCH, *arguments, "--verbose", "--json"], capture_output=True, text=True)


def test_it_shows_the_steps_and_the_runtimes_own_log_on_standard_error(own_cache):
    done = verbosely("run", "logreg", "--once", "--runtime", "onnxruntime")
    assert json.loads(done.stdout)["status"] == "ok"
    places = [done.stderr.index(text) for text in ("Exporting logreg", ": setup", "inference_session.cc", ": first")]
    assert places == sorted(places)
    assert not cli("run", "logreg", "--once", "--runtime", "onnxruntime").stderr


def test_it_shows_the_traceback_of_a_worker_on_a_board(board, data):
    done = verbosely("run", str(data / "tflite/person_detect.tflite"), "--host", board)
    assert json.loads(done.stdout)["error_code"] == "raised"
    assert "Traceback (most recent call last)" in done.stderr
    assert "interpreter = _api.Interpreter(" in done.stderr


def test_it_is_a_keyword_too_and_ends_with_the_call(capsys):
    armbench.run("logreg", once=True, verbose=True)
    assert "import litert" in capsys.readouterr().err
    armbench.run("logreg", once=True)
    assert not capsys.readouterr().err
