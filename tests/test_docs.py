"""The manual's examples run, its links lead somewhere, and its reference is current."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "weights" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GENERATOR = runpy.run_path(str(ROOT / "tools" / "write_options_page.py"))
# An example that needs a board or a user's own files is fenced as "sh no-test" or "python no-test".
EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.S | re.M))
]


@pytest.mark.long
@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_an_example_runs(language, code):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-e", "-c", code] if language == "sh" else [sys.executable, "-c", code]
    done = subprocess.run(command, env={**os.environ, "PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_flag_in_a_command_line_exists(page):
    flags = {
        name: {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
        for name, command in GENERATOR["all_commands"]()
    }
    for name, rest in re.findall(r"armbench (\w+)([^`\n#]*)", page.read_text().replace("\\\n", " ")):
        if name in flags:
            assert set(re.findall(r"(?<!\S)--[a-z][\w-]*", re.sub(r'"[^"]*"', "", rest))) <= flags[name] | {"--help"}, (
                rest
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_option_reference_is_current():
    assert GENERATOR["PAGE"].read_text(encoding="utf-8") == GENERATOR["page"](), "run tools/write_options_page.py"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"docs/{page.name}" not in readme] == []
