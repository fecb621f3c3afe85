"""What doctor says of Mesa's rusticl, for which tests/helpers/pretend_rusticl.c stands in."""

import shutil
import subprocess

import pytest
from support import ROOT, missing

from armbench.commands.opencl_findings import examine_opencl
from armbench.machines.machine import Machine
from armbench.options import MachineOptions
from armbench.worker.system.opencl_driver import rusticl_name


@pytest.fixture
def findings(tmp_path, monkeypatch):
    if not shutil.which("gcc"):
        missing("gcc")
    source = ROOT / "tests" / "helpers" / "pretend_rusticl.c"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", tmp_path / "libOpenCL.so.1", source], check=True)
    (tmp_path / "rusticl.icd").write_text("libRusticlOpenCL.so.1\n")
    (tmp_path / "mesa.icd").write_text("libMesaOpenCL.so.1\n")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")
    monkeypatch.delenv("RUSTICL_ENABLE", raising=False)

    def examine():
        with Machine(MachineOptions()) as machine:
            monkeypatch.setattr(machine, "has", lambda *modules: False)
            return {finding.name: finding for finding in examine_opencl(machine)[0]}

    return examine


def test_a_driver_that_is_switched_off_is_not_broken_and_the_remedy_works(findings, monkeypatch):
    found = findings()
    assert [finding.status for finding in found.values()] == ["missing", "missing", "ok"]
    monkeypatch.setenv(*found["Mesa's rusticl"].remedy.removeprefix("Set ").split("="))
    assert {name: finding.status for name, finding in findings().items()} == {
        "OpenCL driver": "ok",
        "OpenCL loader": "ok",
    }


@pytest.mark.parametrize(("driver", "name"), [("v3d", "v3d"), ("panthor", "panfrost"), ("rknpu", "llvmpipe")])
def test_mesas_name_for_the_kernels_driver(tmp_path, driver, name):
    device = tmp_path / "sys/class/drm/renderD128/device"
    device.mkdir(parents=True)
    (device / "driver").symlink_to(f"../../../bus/platform/drivers/{driver}")
    assert rusticl_name(str(tmp_path)) == name


def test_a_pi_without_a_driver_is_told_of_mesas(no_opencl):
    with Machine(MachineOptions()) as machine:
        machine.system.board = "Raspberry Pi 5 Model B Rev 1.0"
        (finding,), _ = examine_opencl(machine)
    assert "mesa-opencl-icd" in finding.remedy and "RUSTICL_ENABLE=v3d" in finding.remedy
