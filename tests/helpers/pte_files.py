"""ExecuTorch programs for the tests and benchmarks. Run as a script, it passes its arguments to export_pte.py."""

import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from support import CACHED_DATA, ROOT, missing, prepared_python

# The last release that exports with torch 2.13, and all else that it imports for that.
EXPORTER = ("executorch==1.4.1", "torchao", "expecttest", "pandas", "python-dateutil", "ruamel.yaml", "six", "tabulate")


def executorch_python():
    """One that has ExecuTorch and NumPy, and no torch."""
    return prepared_python("executorch") + "/bin/python"


def small_pte(name):
    """One of export_pte.SMALL."""
    return ROOT / "tests" / "fixtures" / "executorch" / f"{name}.pte"


def built_in_pte(name):
    """The built-in "lenet" or "mobilenet_v2", with the same weights and answers. The first call needs torch."""
    path = CACHED_DATA / "executorch" / f"{name}.pte"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            _export(folder, name)
            Path(folder, path.name).rename(path)
    return path


def _export(*arguments):
    if not find_spec("torch"):
        missing("torch 2.13, to export .pte files")
    exporter = CACHED_DATA / "executorch" / "exporter"
    if not (exporter / "ready").exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade", "--target", exporter]
        subprocess.run([*pip, *EXPORTER], check=True)
        (exporter / "ready").touch()
    path = os.pathsep.join(filter(None, (str(exporter), os.environ.get("PYTHONPATH"))))
    script = Path(__file__).with_name("export_pte.py")
    subprocess.run([sys.executable, script, *arguments], check=True, env=os.environ | {"PYTHONPATH": path})


if __name__ == "__main__":
    _export(*sys.argv[1:])
