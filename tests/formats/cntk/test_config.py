from pathlib import Path

import pytest

from armbench.formats.cntk.config import read_config
from armbench.support.errors import UsageError


def config(text, *overrides):
    Path("a.cntk").write_bytes(text.encode())
    return read_config("a.cntk", overrides)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x = 1", "1"),
        ("a=2;x=1,b=3", "1"),
        ("X\t=\t two words \t", "two words"),
        ('x = "a;b [ c"', "a;b [ c"),
        (r"x = C:\data\n", r"C:\data\n"),
        ("x = it's", "it's"),
        ("x", "true"),
        ("x=b#c", "b#c"),
        ("x=b #c\n  # x=d", "b"),
        ("x=1\nx=2", "2"),
        ("x=default", "fallback"),
        ('x="$B$/c"\nb=$a$/b\na=.', "./b/c"),
        ("x=5$ or $6", "5$ or $6"),
        ("\ufeff\r\n\r\nx = 1 # note\r\n", "1"),
    ],
)
def test_values(text, expected):
    assert config(text).text("x", "fallback") == expected


def test_keys_are_inherited_from_outside_but_not_from_siblings():
    inner = config("a=1\nS=[b=2]\nT={U=[c=3]}").block("t").block("u")
    assert [inner.text(key, "none") for key in "abc"] == ["1", "none", "3"]


def test_square_brackets_merge_and_braces_replace():
    text = "T={a=1;SGD={b=2;c=3}}"
    merged = config(text, "t=[sgd=[b=5]]").block("T").block("SGD")
    assert [merged.text(key) for key in "abc"] == ["1", "5", "3"]
    assert config(text, "T={b=5}").block("T").text("a", "gone") == "gone"


def test_a_variable_in_a_command_comes_from_the_top_level_after_overrides():
    assert config("d=a\nT=[d=b;x=$d$]", "d=my folder").block("T").text("x") == "my folder"


def test_each_file_is_included_once():
    Path("b.cntk").write_text("x=2\ny=3\ninclude=a.cntk")
    top = config("include=b.cntk\nx=1\ninclude=b.cntk")
    assert (top.text("x"), top.text("y")) == ("1", "3")


def test_the_vgg_schedule():
    rates = config("r=0.01*20:0.003*12:0.001*28:0.0003").schedule("r")
    assert [rates.at(epoch - 1) for epoch in (1, 20, 21, 32, 33, 60, 61, 999)] == [
        *(0.01, 0.01, 0.003, 0.003, 0.001, 0.001, 0.0003, 0.0003)
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nT=[\nx=\n]", "line 3: cannot understand 'x='"),
        ("T=[x=1", "line 1: a value or a closing bracket is missing"),
        ("T=[x=1}", "line 1: cannot understand"),
        ("T=[\n\nx=$y$]", r"line 3: \$y\$ is not defined"),
        ("T=[x=$a$]\na=$b$\nb=$a$", "a -> b -> a"),
        ("T=[\nx=1+1]", "line 2: x must be a whole number, at least 0, not '1\\+1'"),
        ("T=[x=nan]", "must be a whole number"),
        ("T=[x=1.5]", "must be a whole number"),
        ("T=[y=1]", "line 1: T needs x"),
        ("T=5", "T must be a block"),
        ("T=[x=$v0$]\nv40=1\n" + "".join(f"v{i}=$v{i + 1}$$v{i + 1}$\n" for i in range(40)), "is too long"),
    ],
)
def test_mistakes_are_named_with_their_line(text, message):
    with pytest.raises(UsageError, match=message):
        config(text).block("T").integer("x")
