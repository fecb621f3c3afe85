"""The manual's examples run, its links lead somewhere, and its reference is current."""

import re
import runpy

import pytest
from doc_examples import Reader, examples_in
from support import ROOT

PAGES = [*sorted(ROOT.glob("[A-Z]*.md")), ROOT / "weights" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GENERATOR = runpy.run_path(str(ROOT / "tools" / "write_options_page.py"))


def pages_to_run():
    """CI runs a page's cheap examples. Where there are slow ones too, the whole page is a slow test as well."""
    for page in PAGES:
        examples = [example for example in examples_in(page.read_text()) if example.is_run]
        cheap = [example for example in examples if "slow" not in example.tags]
        if any("file" not in example.tags for example in cheap):
            yield pytest.param(cheap, id=f"{page.stem}-cheap", marks=pytest.mark.long)
        if cheap != examples:
            yield pytest.param(examples, id=f"{page.stem}-whole", marks=pytest.mark.slow)


@pytest.fixture
def reader(sshd, tmp_path_factory):
    return Reader(tmp_path_factory.mktemp("home"))


@pytest.mark.parametrize("examples", list(pages_to_run()))
def test_the_examples_run(reader, examples):
    reader.follow(examples)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_an_example_is_run_or_its_tag_says_why_not(page):
    assert [(example.line, example.fault) for example in examples_in(page.read_text()) if example.fault] == []


@pytest.mark.parametrize(
    "fence",
    [
        "sh skip\nls",
        "bash\nls",
        "\nls",
        "text\n$ armbench models",
        "sh\nsudo apt install gcc",
        "sh installs-packages\narmbench models",
    ],
)
def test_an_example_cannot_slip_past_the_tests(fence):
    (example,) = examples_in(f"```{fence}\n```\n")
    assert example.fault


@pytest.mark.long
@pytest.mark.parametrize(
    "fence",
    [
        "sh\nfalse\ntrue",
        "sh\nfalse | cat",
        "sh fails\ntrue",
        "python\nassert False",
        "console\n$ echo 'armbench: one' >&2; false\narmbench: another",
        "console\n$ echo 'armbench: one'\narmbench: one",
        "sh\necho median 3 ms\n```\n```text output\nmean 3 ms",
    ],
)
def test_a_wrong_example_fails(reader, fence):
    with pytest.raises(AssertionError):
        reader.follow(examples_in(f"```{fence}\n```\n"))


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
