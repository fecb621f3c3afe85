import tracemalloc
from pathlib import Path

import pytest

from armbench.datasets.opening import open_dataset
from armbench.datasets.pictures import pictures_under
from armbench.support.errors import UsageError
from armbench.support.files import reading
from armbench.support.overwriting import refuse_if_input, sparing_inputs


def make(*names, links=()):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    for link, target in dict(links).items():
        Path(link).symlink_to(target)


def samples(dataset):
    return [dataset.origin(index) for index in range(len(dataset))]


def test_what_a_plain_folder_passes_over():
    unseen = ("set/.DS_Store", "set/Thumbs.db", "set/in/Desktop.ini", "set/__MACOSX/a.png")
    links = {"set/broken.png": "gone.png", "set/circle.png": "circle.png", "set/linked.png": "a.png"}
    make("set/a.png", "set/in/b.png", "set/c.cr2", *unseen, links=links)
    dataset = open_dataset("set", False)
    assert samples(dataset) == ["set/a.png", "set/in/b.png", "set/linked.png"]
    assert dataset.passed_over == ["set/broken.png", "set/c.cr2", "set/circle.png"]


def test_class_folders_give_their_names_and_what_they_pass_over():
    make("set/dog/a.png", "set/ant/a.png", "set/cat/notes.doc", "set/loose.png", links={"set/bee": "gone"})
    dataset = open_dataset("set")
    assert (dataset.labels.tolist(), dataset.class_names) == ([0, 2], ["ant", "cat", "dog"])
    assert dataset.passed_over == ["set/loose.png", "set/bee", "set/cat/notes.doc"]


def test_numbers_are_not_names():
    make("set/3/a.png", "set/10/a.png")
    assert not open_dataset("set").class_names


def test_a_folder_without_pictures_is_not_a_class_by_itself():
    make("set/a.png", "set/notes/a.doc")
    dataset = open_dataset("set", None)
    assert (samples(dataset), dataset.labels, dataset.passed_over) == (["set/a.png"], None, ["set/notes/a.doc"])


@pytest.mark.parametrize("labelled", [True, False, None])
def test_a_folder_of_other_files_says_so(labelled):
    make("set/cat/a.cr2", "set/cat/b.cr2")
    with pytest.raises(UsageError, match=r"of its 2 file\(s\), such as cat/a\.cr2, none is a picture"):
        open_dataset("set", labelled)


@pytest.mark.parametrize(
    "links",
    [
        {"set/self": "."},
        {"set/up": ".."},
        {"set/cat/self": "."},
        {"set/cat/up": ".."},
        {"set/cat/above": "../.."},
        {"set/alias": "dog"},
        {"set/cat/dog": "../dog", "set/dog/cat": "../cat"},
        {f"set/{place}{number}": ".." for place in ("", "cat/", "dog/") for number in range(9)},
    ],
)
def test_links_back_into_a_set_add_nothing(links):
    make("set/cat/a.png", "set/dog/a.png", "beside/a.png", links=links)
    dataset = open_dataset("set")
    assert samples(dataset) == pictures_under(Path("set")).pictures == ["set/cat/a.png", "set/dog/a.png"]
    assert (dataset.labels.tolist(), dataset.class_names) == ([0, 1], ["cat", "dog"])
    assert dataset.passed_over == sorted(links)


def test_links_to_elsewhere_are_followed():
    links = {"set/dog": "../store/dogs", "set/cat/more": "../../store/cats", "set/cat/b.png": "../../store/b.png"}
    make("set/cat/a.png", "store/dogs/a.png", "store/cats/a.png", "store/b.png", links=links)
    make(links={"store/dogs/up": "..", "view": "set"})
    dataset = open_dataset("view")
    assert samples(dataset) == ["view/cat/a.png", "view/cat/b.png", "view/cat/more/a.png", "view/dog/a.png"]
    assert dataset.labels.tolist() == [0, 0, 0, 1]


def test_a_picture_costs_little_memory_however_often_it_is_read():
    make(*(f"set/{number % 10}/{number}.png" for number in range(2000)))
    with sparing_inputs():
        tracemalloc.start()
        dataset = open_dataset("set")
        for index in [*range(len(dataset))] * 5:
            with reading(dataset.file_of(index)):
                pass
        # Python may happen to regrow its own table of interned strings, in one block.
        kept = sum(block.size for block in tracemalloc.take_snapshot().traces if block.size < 500_000)
        tracemalloc.stop()
        with pytest.raises(UsageError, match="one of this command's inputs"):
            refuse_if_input("set/7/7.png")
    assert kept / len(dataset) < 600
