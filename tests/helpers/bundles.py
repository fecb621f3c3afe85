"""Makes a bundle in the folder `ship`, and runs it as a user would."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

import onnx

import armbench

# A Python's own packages, with armbench's installation out of its reach.
WITHOUT_ARMBENCH = """
import os, runpy, sys
sys.meta_path[:] = [finder for finder in sys.meta_path if "_finder" not in getattr(finder, "__module__", "")]
sys.path[:] = [p for p in sys.path if p and "__editable__" not in p and not os.path.isdir(f"{p}/armbench")]
import importlib.util
assert not importlib.util.find_spec("armbench")
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def infer(python=sys.executable, script="ship/infer.py", arguments=()):
    return subprocess.run([python, "-c", WITHOUT_ARMBENCH, script, *arguments], capture_output=True, text=True)


def assert_passes(python=sys.executable):
    done = infer(python)
    assert (done.returncode, done.stdout.split()[-1:]) == (0, ["passed"]), done.stderr


def failure(python=sys.executable, arguments=()):
    done = infer(python, arguments=arguments)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


def manifest(folder="ship"):
    return json.loads(Path(folder, "manifest.json").read_text())


def bundle(model="lenet", **options):
    report = armbench.sweep(model, output="ship", once=True, **options)
    assert report.status == "ok", report.error
    return report


def edit_manifest(**changes):
    Path("ship/manifest.json").write_text(json.dumps(manifest() | changes))


def vouch_for(path):
    edit_manifest(files=manifest()["files"] | {path.name: hashlib.sha256(path.read_bytes()).hexdigest()})


def contents():
    return {str(path): path.read_bytes() for path in Path("ship").rglob("*") if path.is_file()}


def save_onnx(graph):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> g {graph}'), "g.onnx")
    return "g.onnx"
