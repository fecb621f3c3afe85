"""Gives the workers that a test starts a Vulkan device, or none."""

from support import PYTHONS, missing

FOLDER = PYTHONS / "vulkan"


def use_lavapipe(monkeypatch):
    _use(monkeypatch, next(FOLDER.glob("share/vulkan/icd.d/lvp_icd.*.json"), None))


def use_no_driver(monkeypatch):
    _use(monkeypatch, FOLDER / "absent.json")


def _use(monkeypatch, driver):
    if not (FOLDER / "ready").exists():
        missing("lavapipe, which tools/test-runtimes installs")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(FOLDER / "loader"), prepend=":")
    monkeypatch.setenv("VK_DRIVER_FILES", str(driver))
