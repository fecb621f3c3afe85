"""Tab, pressed in real shells."""

import os
import pty
import re
import select
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import cli, missing

START = {
    "bash": ("bash --norc -i", 'eval "$(armbench completion bash)"'),
    "zsh": ("zsh -f -i", 'autoload -U compinit; compinit -u -D; eval "$(armbench completion zsh)"'),
}
COMPLETED = {
    "swe": "sweep",
    "run len": "run lenet",
    "run det": "run detector.onnx",
    "run mobilenet_v1_": "run mobilenet_v1_mine.tflite",
    "profile lenet --all": "profile lenet --all-layers",
    "run lenet --runtime openv": "run lenet --runtime openvino",
    "run lenet --resize let": "run lenet --resize letterbox",
    "run lenet --image ca": "run lenet --image cat.png",
    "run lenet --host virtual:pi5 --task detect:r": "run lenet --host virtual:pi5 --task detect:rtdetr",
    "report --no-mark thr": "report --no-mark throttled",
}
NOT_IN_FISH = {  # click's script for it cuts a value at a comma
    "sweep lenet --runtime litert,openv": "sweep lenet --runtime litert,openvino",
}


@pytest.fixture
def environment(tmp_path):
    for name in ("detector.onnx", "mobilenet_v1_mine.tflite", "cat.png"):
        Path(name).touch()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    home = {name: str(tmp_path / ".home") for name in ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME")}
    return {**os.environ, **home, "PATH": path, "TERM": "xterm"}


def need(shell):
    if not shutil.which(shell):
        missing(shell)


def read_until(terminal, pattern):
    text = ""
    while not (found := re.search(pattern, text)):
        assert select.select([terminal], [], [], 60)[0], text
        text += os.read(terminal, 4096).decode(errors="replace")
    return found


@pytest.mark.long
@pytest.mark.parametrize("shell", START)
def test_tab_completes_a_line(shell, environment):
    """After Tab, Ctrl-A and Ctrl-E wrap the line in a command that prints it."""
    need(shell)
    command, setup = START[shell]
    wanted = COMPLETED | NOT_IN_FISH | ({"run lenet --type=f1": "run lenet --type=f16"} if shell == "bash" else {})
    terminal, its_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), its_end)
    process = subprocess.Popen(command.split(), env=environment, start_new_session=True, **streams)
    try:
        os.write(terminal, f"bindkey -e; {setup}; PS1=ready$((1+1))\n".encode())
        completed = {}
        read_until(terminal, "ready2")
        for typed in wanted:
            os.write(terminal, f"armbench {typed}\t\x01echo got$((1+1))\x20\x05 end\n".encode())
            completed[typed] = read_until(terminal, r"got2 armbench (.*) end[\s\S]*ready2")[1]
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(its_end)
    assert completed == wanted


@pytest.mark.long
def test_fish_offers_the_same(environment):
    need("fish")
    script = "; ".join(["armbench completion fish | source", *(f"complete -C 'armbench {t}'" for t in COMPLETED)])
    offered = subprocess.run(["fish", "-c", script], env=environment, capture_output=True, text=True, check=True).stdout
    assert [line.split("\t")[0] for line in offered.splitlines()] == [line.split()[-1] for line in COMPLETED.values()]


def test_a_file_that_begins_like_a_built_in_model_is_offered_with_it(environment):
    asked = {"_ARMBENCH_COMPLETE": "bash_complete", "COMP_WORDS": "armbench\nrun\nmobilenet_v1", "COMP_CWORD": "2"}
    assert cli(env=asked).stdout.split() == ["plain,mobilenet_v1", "plain,mobilenet_v1_mine.tflite"]
