"""YAML that would take all the memory is refused, and ordinary anchors work."""

from pathlib import Path

import pytest
import yaml

from armbench.support.errors import UsageError
from armbench.support.yaml_files import read_yaml

MERGES = "a0: &a0 {x: y}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}, *a{n}]}}\n" for n in range(30))
TOO_LARGE = {
    "merge keys": MERGES,
    "brackets": "[" * 900 + "]" * 900,
    "dashes": "- " * 500_000,
    "values": "[" + "x," * 500_000 + "]",
    "characters": "x" * 3_000_000,
    "aliases of a long text": f"a: &a {'x' * 100_000}\nb: [{'*a,' * 1000}]",
}


def read(text):
    Path("a.yaml").write_text(text)
    return read_yaml(Path("a.yaml"))


@pytest.mark.parametrize("kind", [*TOO_LARGE, "nested aliases"])
def test_too_much_is_refused_with_the_limits(kind, data):
    with pytest.raises(UsageError, match=r"a\.yaml is too large.*2,000,000 characters, 100,000 values and 50 levels"):
        read(TOO_LARGE.get(kind) or (data / "cases/nested_aliases.yaml").read_text())


def test_a_list_that_holds_itself_is_refused():
    with pytest.raises(UsageError, match="as YAML"):
        read("a: &a [*a]")


def test_anchors_and_merge_keys_work():
    text = "a: &a {x: p, y: q}\nb: &b {y: r, z: &z s}\nc: {<<: [*a, *b], x: *z}\n<<: *b"
    assert read(text) == yaml.safe_load(text)


def test_the_names_of_imagenets_21000_classes_fit():
    assert len(read("".join(f"{n}: the name of a class, and another\n" for n in range(21_841)))) == 21_841
