"""The main job, installed outside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from support import ROOT, missing, prepared_python


def call(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def repository(tmp_path):
    """The checkout's files as they are now, committed somewhere else."""
    if not shutil.which("git") or not (ROOT / ".git").exists():
        missing("git and a git checkout")
    copy = tmp_path / "source"
    for name in call("git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--message", "Copy"]):
        call(*git, *step)
    return copy


@pytest.mark.long
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_main_job_runs_when_installed(source, repository, monkeypatch):
    if source == "wheel":
        call(sys.executable, "-m", "build", "--outdir", "dist", repository)
    requirement = next(Path("dist").glob("*.whl")) if source == "wheel" else f"git+{repository.as_uri()}"
    call(sys.executable, "-m", "venv", "--without-pip", "env")
    call(sys.executable, "-m", "pip", "install", "--no-deps", "--ignore-installed", "--prefix", "env", requirement)
    shutil.rmtree(repository)
    # The dependencies are borrowed from this environment; its .pth files, and so the checkout, are not.
    (packages,) = Path("env").glob("lib/python*/site-packages")
    assert sorted(path.name.partition("-")[0] for path in packages.iterdir()) == ["armbench", "armbench"]
    (packages / "borrowed.pth").write_text(str(Path(click.__file__).parents[1]))
    python = Path("env/bin/python").absolute()
    assert call(python, "-c", "import armbench; print(armbench.__file__)").startswith(str(packages.absolute()))
    result = json.loads(call(python, "env/bin/armbench", "run", "lenet", "--target", "neon", "--json"))
    assert (result["check"]["passed"], result["model"]["weights"]) == (True, "file")
    data_files = {
        path.relative_to(ROOT) for path in (ROOT / "armbench").rglob("*.*") if "__pycache__" not in path.parts
    }
    assert [path for path in data_files if not (packages / path).exists()] == []
    oldest = [prepared_python("python310/bin/python"), "-m", "armbench"]
    (only := Path("only")).mkdir()
    (only / "armbench").symlink_to(packages.absolute() / "armbench")
    monkeypatch.setenv("PYTHONPATH", str(only.absolute()))
    for line in ["--help", "models", "run lenet --once", "trace lenet --runtime onnxruntime", "report"] * (
        source == "wheel"
    ):
        call(*oldest, *line.split())
