from support import cli_json


def test_the_bundled_weights_read_digits(data):
    result = cli_json("eval", "lenet", "--dataset", data / "mnist")
    assert result["model"]["weights"] == "file"
    assert result["accuracy"]["count"] == 10_000
    assert result["accuracy"]["metrics"]["top1"] >= 0.98
