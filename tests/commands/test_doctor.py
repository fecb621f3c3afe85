"""doctor and setup."""

import ctypes.util
import getpass
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from boards import board_tree, write
from support import cli, cli_json, missing, virtual

import armbench
from armbench.commands import doctor
from armbench.commands.setup import set_up_board
from armbench.machines import hosts
from armbench.options import MachineOptions
from armbench.results.record import System
from armbench.runtimes.fetching import fetch_wheels
from armbench.support.errors import UsageError
from armbench.worker.sensors import Sensors


def findings(diagnosis):
    return {finding["name"]: finding for finding in diagnosis["findings"]}


def wheel(folder, name, version, tag):
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as archive:
        about = f"{name}-{version}.dist-info"
        archive.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        archive.writestr(f"{about}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n")


@pytest.fixture
def opencl_loader():
    if not ctypes.util.find_library("OpenCL"):
        missing("the OpenCL loader: ocl-icd-libopencl1")


@pytest.fixture
def no_opencl(tmp_path, monkeypatch, opencl_loader):
    (tmp_path / "vendors").mkdir()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / "vendors"))
    return tmp_path / "vendors"


def test_a_working_machine_runs_each_runtime_and_lists_its_devices(opencl_loader):
    if not Path("/etc/OpenCL/vendors/pocl.icd").exists():
        missing("PoCL")
    diagnosis = cli_json("doctor")
    found = findings(diagnosis)
    assert "XNNPACK" in found["litert on cpu"]["detail"] and "MLAS" in found["onnxruntime on cpu"]["detail"]
    assert {found[name]["status"] for name in ("opencl on cl", "OpenCL driver", "OpenCL loader")} == {"ok"}
    assert found["instruction counter"]["status"] in ("ok", "missing")
    assert "cpu" in [device["type"] for device in diagnosis["opencl_devices"]]
    assert str(Path.home()) + "/" not in json.dumps(diagnosis)


@pytest.mark.slow
def test_a_virtual_board_gets_no_remedy_that_would_go_to_the_host():
    found = findings(cli_json("doctor", "--host", virtual("pi5")))
    assert (found["litert on neon"]["status"], found["instruction counter"]["status"]) == ("ok", "ok")
    assert not [name for name, finding in found.items() if "apt install" in (finding["remedy"] or "")]


def test_each_fault_gets_its_own_remedy(tmp_path, monkeypatch, no_opencl):
    """The two packages stand in for a build for a newer CPU, and for one for NumPy 1."""
    (no_opencl / "mali.icd").write_text("libmali-that-is-not-there.so\n")
    Path("onnxruntime.py").write_text("import os, signal; os.kill(os.getpid(), signal.SIGILL)")
    Path("ai_edge_litert").mkdir()
    Path("ai_edge_litert/__init__.py").write_text("raise AttributeError('_ARRAY_API not found')")
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH={tmp_path} exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    found = findings(cli_json("doctor", "--python", python, status=1))
    assert "illegal instruction" in found["onnxruntime on cpu"]["detail"]
    assert "numpy<2" in found["litert on cpu"]["remedy"]
    assert (found["OpenCL driver"]["status"], found["armnn on cpu"]["status"]) == ("broken", "missing")
    assert "python3-pyarmnn" in found["armnn on cpu"]["remedy"]


@pytest.mark.parametrize(("answers", "remedies"), [(True, 0), (False, 1)])
def test_a_pi_whose_firmware_does_not_answer(tmp_path, answers, remedies):
    root = board_tree("pi5", tmp_path)
    if not answers:
        write(root, {"usr/bin/vcgencmd": '#!/bin/sh\necho "Can\'t open device file: /dev/vcio_gencmd"; exit 255'})
    found = list(doctor._firmware(System(board="Raspberry Pi 5 Model B Rev 1.0"), Sensors(str(root)).read()))
    assert ["/dev/vcio_gencmd" in finding.remedy for finding in found] == [True] * remedies


def test_setup_gives_a_bare_python_real_runtimes(sshd, board):
    bare = sshd.home() / "bare"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", bare], check=True)
    before = sshd.logins()
    done = cli("setup", "--host", f"{getpass.getuser()}@{board}", "--python", "~/bare/bin/python")
    assert sshd.logins() - before == 1
    assert "XNNPACK" in done.stdout and "MLAS" in done.stdout
    launcher = sshd.home() / ".local/share/armbench/python"
    assert hosts.remembered_command(f"{getpass.getuser()}@{board}") == [str(launcher)]


def test_a_container_command_is_remembered_only_if_its_runs_share_a_cache(board):
    forgetful = """sh -c 'ARMBENCH_CACHE=$HOME/cache$$ exec python3 "$@"' sh"""
    with pytest.raises(UsageError, match="-v armbench-cache:/cache"):
        set_up_board(MachineOptions(host=board), forgetful)
    assert hosts.remembered_command(board) is None
    assert set_up_board(MachineOptions(host=board), 'env "ARMBENCH_CACHE=a volume" python3') == []
    assert armbench.run("logreg", host=board, once=True).status == "ok"
    assert hosts.remembered_command(board) == ["env", "ARMBENCH_CACHE=a volume", "python3"]


class Surveyed:
    """A board as the survey finds it."""

    host = "pi"

    def __init__(self, python, arch, glibc, numpy=None, runtimes=(), jetson=None):
        self.system = System(python=python, arch=arch, bits=64 if "64" in arch else 32, jetson_release=jetson)
        answers = {"glibc": glibc, "versions": {"numpy": numpy} if numpy else {}, "drivers": []}
        self.monitor, self.has = self, lambda *modules: bool(set(modules) & set(runtimes))
        self.call = lambda phase, function, *arguments: answers[function.__name__]


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        (("3.11.2", "armv7l", "2.36", "1.24.2"), ["tflite_runtime-2.14.0"]),
        (("3.8.10", "aarch64", "2.31", "1.17.4", ["onnxruntime"]), ["numpy-1.24.4", "tflite_runtime-2.13.0"]),
        (("3.12.3", "aarch64", "2.39", "1.26.4", [], "R38.2.0"), ["ai_edge_litert-2.3.0", "numpy-1.26.4"]),
        (("3.12.3", "aarch64", "2.39", "1.26.4"), ["ai_edge_litert-2.3.0", "numpy-1.26.4", "onnxruntime-1.32.0"]),
    ],
    ids=["32-bit Pi", "JetPack 5", "JetPack 7, before its GPU build", "Ubuntu 24.04"],
)
def test_wheels_suit_the_board_and_keep_what_it_has(machine, expected, tmp_path, monkeypatch):
    index = tmp_path / "index"
    wheel(index, "numpy", "1.24.4", "cp38-cp38-manylinux2014_aarch64")
    wheel(index, "numpy", "2.0.0", "cp38-cp38-manylinux2014_aarch64")
    wheel(index, "onnxruntime", "1.19.2", "cp38-cp38-manylinux_2_27_aarch64")
    wheel(index, "tflite_runtime", "2.13.0", "cp38-cp38-manylinux2014_aarch64")
    wheel(index, "tflite_runtime", "2.14.0", "cp38-cp38-manylinux_2_34_aarch64")
    wheel(index, "tflite_runtime", "2.14.0", "cp311-cp311-manylinux_2_34_armv7l")
    wheel(index, "numpy", "1.26.4", "cp312-cp312-manylinux2014_aarch64")
    wheel(index, "ai_edge_litert", "2.3.0", "cp312-cp312-manylinux_2_39_aarch64")
    wheel(index, "onnxruntime", "1.32.0", "cp312-cp312-manylinux_2_34_aarch64")
    for name, value in {"NO_INDEX": "1", "FIND_LINKS": str(index), "CONFIG_FILE": os.devnull}.items():
        monkeypatch.setenv(f"PIP_{name}", value)
    wheels = fetch_wheels(Surveyed(*machine), tmp_path)
    assert [path.name.partition("-cp")[0] for path in wheels] == expected


def test_the_config_is_read_as_editors_save_it_and_never_overwritten_when_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("ARMBENCH_CONFIG", str(config := tmp_path / "hosts.json"))
    config.write_bytes(b'\xef\xbb\xbf{"hosts": {\r\n"pi": {"command": ["python3.11"]}}}\r\n\r\n')
    assert hosts.remembered_command("pi") == ["python3.11"]
    config.write_text('{"hosts": {"pi": ')
    with pytest.raises(UsageError, match=r"cannot read .*hosts\.json"):
        hosts.remember_command("other", ["python3"])
    assert config.read_text() == '{"hosts": {"pi": '
