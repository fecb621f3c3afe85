import sys
import zipfile
from pathlib import Path

import pytest

from armbench.formats.converter import ConversionFailed, Converter, ConverterMissing, with_companions
from armbench.support.errors import UnsupportedError

HERE = Converter("numpy", ("numpy",), "pip install numpy")
WRITE = "open('out', 'w').write('half');"


def convert(converter, code, **more):
    Path("model").write_text("original")
    command = [sys.executable, "-c", code]
    return converter.run(command, {"in": Path("model")}, {"out": Path("result")}, "convert it", **more)


def test_it_works_on_a_copy_and_leaves_only_its_outputs():
    code = "open('out', 'w').write(open('in').read().upper()); open('in', 'w'); open('litter', 'w'); print('done')"
    assert convert(HERE, code) == "done\n"
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"model": "original", "result": "ORIGINAL"}


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("print('no such operator')", "no such operator"),
        ("open('out', 'w')", "it wrote nothing"),
        (WRITE + "raise SystemExit('bad weights')", "bad weights"),
        (WRITE + "import os; os.kill(os.getpid(), 9)", r"it crashed \(SIGKILL\)"),
        ("import os; os.write(1, b'bad \\xff name')", "bad . name"),
    ],
)
def test_a_failure_gives_its_reason(code, reason):
    with pytest.raises(ConversionFailed, match=f"numpy could not convert it: {reason}"):
        convert(HERE, code)
    assert not Path("result").exists()


def test_it_has_a_time_limit():
    with pytest.raises(ConversionFailed, match=r"did not finish in 0\.2 s"):
        convert(HERE, WRITE + "import time; time.sleep(60)", time_limit_s=0.2)


def test_weights_keep_their_names():
    files = [Path("a/net.onnx"), Path("a/parts/w.data")]
    assert with_companions(files, "model.onnx") == {"model.onnx": files[0], "parts/w.data": files[1]}


@pytest.fixture
def tool(own_cache, monkeypatch):
    """A wheel that declares a dependency which cannot be had."""
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with zipfile.ZipFile("tool-1.5-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tool.py", WRITE)
        wheel.writestr(
            "tool-1.5.dist-info/METADATA", "Metadata-Version: 2.1\nName: tool\nVersion: 1.5\nRequires-Dist: big"
        )
        wheel.writestr("tool-1.5.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any")
        wheel.writestr("tool-1.5.dist-info/RECORD", "")
    return ("tool-1.5-py3-none-any.whl",)


def test_it_installs_apart_and_only_the_child_sees_it(tool):
    converter = Converter("tool", tool, "armbench setup", with_dependencies=False)
    with pytest.raises(ConverterMissing, match=r"no tool to convert with\. Install it with: armbench setup"):
        convert(converter, "import tool")
    converter.install()
    convert(converter, "import tool")
    assert (converter.version, converter.file("tool.py").read_text()) == ("1.5", WRITE)
    assert Path("result").read_text() == "half"
    with pytest.raises(ImportError):
        import tool


def test_a_failed_installation_leaves_nothing(tool):
    converter = Converter("tool", tool, "armbench setup")
    with pytest.raises(UnsupportedError, match=r"pip could not install tool: .*big"):
        converter.install()
    assert not converter.is_installed and not list(converter.folder.parent.iterdir())
