import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from recipes import ONE_WEIGHT, figures, normalised_recipe, text_recipe, weights
from support import ROOT, cli, cli_json

from armbench.formats.trained.saved_model import SavedModel, open_saved_model
from armbench.graph.reference import evaluate
from armbench.loading.models import ModelOptions, load_model
from armbench.support.errors import ArmbenchError, UsageError
from armbench.training.recipe import run_recipe

pytestmark = pytest.mark.filterwarnings("ignore:.*its transpose")


@pytest.fixture
def train(capsys):
    def run(recipe, *overrides):
        run_recipe(recipe, overrides)
        return capsys.readouterr().out

    return run


@pytest.fixture
def logistic(data):
    shutil.copytree(data / "cntk/logreg", ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
    Path().chmod(0o755)
    return data / "seeds/LogisticRegression.cntk"


def test_the_logistic_seed_runs_unchanged_and_other_commands_take_its_model(logistic):
    done = cli("train", logistic)
    assert re.search(
        r"^Final Results: Minibatch\[1-1\]: err = 0\.\d{8} \* 500; lr = 0\.\d{8} \* 500$", done.stdout, re.M
    )
    assert 0.008 < figures(done.stdout, "Final")[0]["err"] < 0.013
    assert "w is [2, 1], so its transpose [1, 2] is used" in done.stderr
    assert -8.58 < weights("Models/LR_reg.dnn")["z.b"] < -8.41  # without unit gain it ends below -22
    result = cli_json("run", "Models/LR_reg.dnn", "--once")
    assert (result["status"], result["model"]["parameters"], result["check"]["passed"]) == ("ok", 3, True)
    assert result["test_s"]["median"] > 0


def test_the_deterministic_case(logistic, train):
    """The expected figures are those of an independent float64 implementation."""
    Path("zero.cntk").write_text(re.sub(r"(ParameterTensor{.*)}", r"\1, initValue=0}", logistic.read_text()))
    output = train("zero.cntk", "TrainLRModel=[reader=[randomize=false]]")
    epochs = [list(figures(output, "Finished")[i].values()) for i in (0, 1, 9)]
    expected = [[0.31182399, 0.09529800], [0.11782481, 0.02661923], [0.05591245, 0.01386160]]
    np.testing.assert_allclose(epochs, expected, rtol=1e-4)
    assert figures(output, "Final") == [pytest.approx({"err": 0.00895553, "lr": 0.04208414}, rel=1e-4)]
    learnt = weights("Models/LR_reg.dnn")
    np.testing.assert_allclose([*learnt["z.w"][0], *learnt["z.b"]], [1.66665063, 1.94717147, -8.60921394], atol=1e-4)


def test_the_weights_in_cntks_tutorial_give_its_error(logistic, train):
    train("lr_bs.cntk", "command=Train", "Train=[SGD=[maxEpochs=1]]")
    model = SavedModel.read("Models/LR_reg.dnn")
    documented = {"w.npy": [[2.40208364, 2.66412568]], "b.npy": [-12.3975668]}
    model.with_values({n: documented[c.file] for n, c in model.constants.items()}).write("Models/LR_reg.dnn")
    assert figures(train(logistic, "command=TestModel"), "Final")[0]["err"] == pytest.approx(0.00688694, abs=1.1e-8)


@pytest.mark.long
def test_a_narrow_vgg_seed(data, train):
    """The seed's three commands, on its real description with a sixteenth of the channels and pictures of 32 x 32."""
    folder, sixteenth = data / "cntk/vgg", lambda match: f"{match[1]}{int(match[2]) // 16}"
    description = re.sub(
        r"(cMap\d+ = |hiddenDim = |cMap\d+, (?!27))(\d+)", sixteenth, (folder / "VGG_E_BN.ndl").read_text()
    )
    Path("VGG_E_BN.ndl").write_text(description.replace("224", "32").replace("25088", "32"))
    for name in ("Macros.ndl", "CreateEvalModel.mel"):
        shutil.copyfile(folder / name, name)
    mean = np.arange(32 * 32 * 3).reshape(32, 32, 3) % 7 + 110
    Path("ImageNet1K_mean.xml").write_text(
        "<opencv_storage><Channel>3</Channel><Row>32</Row><Col>32</Col>"
        f"<MeanImg><data>{' '.join(map(str, mean.flat))}</data></MeanImg></opencv_storage>"
    )
    photos = [f"{data / 'photos'}/{line}\n" for line in (data / "photos/map.txt").read_text().splitlines()]
    for name in ("train_map.txt", "val_map.txt"):
        Path(name).write_text("".join(photos[-6:]))
    small = "reader=[features=[width=32;height=32]]"
    sgd = "SGD=[maxEpochs=6;minibatchSize=6;epochSize=12]"
    output = train(data / "seeds/VGG_E_BN.cntk", f"Train=[{sgd};{small}]", f"Test=[{small}]")
    losses = [epoch["CE"] for epoch in figures(output, "Finished")]
    assert losses[0] == pytest.approx(np.log(1000), abs=0.4)
    assert losses[-1] < losses[0] - 1
    (final,) = figures(output, "Final")
    assert list(final) == ["Err", "ErrTop5", "CE"]
    assert final["ErrTop5"] < final["Err"]
    assert Path("Output/VGG_E_BN_Train_AddTop5Eval_Test.log").read_text() == output
    preprocessing = open_saved_model("Output/Models/VGG_E_BN.Top5").inputs["features"].preprocessing
    assert (preprocessing.bgr, preprocessing.crop_ratio) == (True, 0.875)
    np.testing.assert_array_equal(preprocessing.mean_image, mean)


@pytest.mark.parametrize(
    ("settings", "momenta"),
    [
        ("learningRatesPerMB = 0.01", [0.9, 0.9**0.5]),
        ("learningRatesPerSample = 0.000625 ; momentumPerSample = 0.9", [0.9**16, 0.9**8]),
        ("learningRatesPerMB = 0.01 ; momentumAsTimeConstant = 32", np.exp([-0.5, -0.25])),
    ],
)
def test_the_update_rule_with_a_short_last_minibatch(train, settings, momenta):
    sgd = f"maxEpochs = 1 ; minibatchSize = 16 ; L2RegWeight = 0.5 ; {settings}"
    train(text_recipe(ONE_WEIGHT, sgd, [[1]] * 24, [[0.75]] * 24), "command=Train")
    w, v = 1, 0
    for n, m in zip((16, 8), momenta, strict=True):
        v = m * v + (1 - m) * 0.000625 * (2 * n * (w - 0.75) + 0.5 * n * w)
        w -= v
    assert weights("model")["w"].item() == pytest.approx(w, abs=2e-7)


def test_dropout_follows_its_schedule_keeps_the_mean_and_is_off_in_tests(train):
    network = ONE_WEIGHT.replace("criterionNodes = (SquareError(labels, w * features))", "")
    network = network[:-1] + "e = SquareError(labels, Dropout(w * features), tag = 'criterion') ]"
    sgd = "maxEpochs = 3 ; minibatchSize = 100:4000 ; learningRatesPerSample = 0 ; dropoutRate = 0:0.2"
    output = train(text_recipe(network, sgd, [[1]] * 4000, [[1]] * 4000))
    first, second, third = (epoch["e"] for epoch in figures(output, "Finished"))
    assert first == figures(output, "Final")[0]["e"] == 0
    assert second != third
    assert [second, third] == pytest.approx([0.25, 0.25], rel=0.1)  # the variance, p / (1 - p)


def test_batch_norm_trains_on_each_minibatch_and_keeps_running_statistics(train):
    network = """BrainScriptNetworkBuilder = [ features = Input(1) ; labels = Input(1)
        P(value) = Parameter(1, initValue = value) ; m = P(0) ; v = P(0)
        z = BatchNormalization(features, P(1), P(0), m, v, normalizationTimeConstant = 4)
        e = SquareError(labels, z, tag = "criterion") ]"""
    sgd = "maxEpochs = 1 ; minibatchSize = 4 ; learningRatesPerSample = 0"
    output = train(text_recipe(network, sgd, [[1], [1], [3], [3], [10], [16]], [[0]] * 6))
    assert figures(output, "Finished")[0]["e"] == pytest.approx(1, abs=1e-4)
    share, learnt = 1 - np.exp(-2 / 4), weights("model")
    assert [learnt["m"], learnt["v"]] == pytest.approx([2 + share * (13 - 2), 1 + share * (9 - 1)])


SHARING = """
from armbench.frontend import *

def build(data_path, batch_size):
    def weight(file, **spec):
        return get_weights_accessor(data_path, f"/{file}.npy", param=ParamSpec(**spec))

    graph = Stream(0, "twice") << InputLayer(TensorDescriptor(TensorShape(3, batch_size)))
    shared = weight("w", name="w", lr_mult=2, decay_mult=0.5)
    graph << FullyConnectedLayer(3, shared, weight("b1", lr_mult=0)).set_name("a")
    graph << FullyConnectedLayer(3, weight("other", name="w"), weight("b2", decay_mult=0)).set_name("b")
    return graph << TraceLayer("out", log_first=1, log_frequency=0, log_gradient_too=True) << OutputLayer(None)
"""


def test_param_specs_and_a_traces_gradient(capsys):
    Path("twice.py").write_text(SHARING)
    x, y = np.random.default_rng(0).normal(size=(2, 4, 3))
    sgd = "maxEpochs = 3 ; minibatchSize = 8 ; learningRatesPerSample = 0.01 ; momentumPerMB = 0 ; L2RegWeight = 0.1"
    run_recipe(
        text_recipe("ModelBuilder = [ model = twice.py ; criterion = SquareError ]", sgd, x, y), ["command=Train"]
    )
    w, b1, b2 = (weight.load() for weight in load_model("twice.py", ModelOptions()).graph.weights.values())
    gradients = []
    for _ in range(3):
        hidden = x @ w.T + b1
        gradients.append(g := 2 * (hidden @ w.T + b2 - y))
        w, b2 = w - 0.02 * (g.T @ hidden + (g @ w).T @ x + 0.05 * 4 * w), b2 - 0.01 * g.sum(0)
    layers = {node.name: node for node in open_saved_model("model").graph.nodes}
    assert layers["a"].inputs[1] is layers["b"].inputs[1]
    learnt = weights("model")
    np.testing.assert_allclose(learnt["w"], w, atol=1e-5)
    np.testing.assert_allclose(learnt["b2"], b2, atol=1e-5)
    np.testing.assert_array_equal(learnt["b1"], b1)
    logged = capsys.readouterr().err.split("------- Trace[] out (gradient) --> b = Times")[1].split("\n", 1)[1]
    np.testing.assert_allclose(np.array(logged.split(), float), gradients[0].ravel(), atol=1e-5)


@pytest.mark.long
def test_training_goes_on_from_a_saved_model_and_a_dataset_that_eval_reads(train):
    train(normalised_recipe("maxEpochs = 1"), "command=Train")
    x = np.random.default_rng(1).normal(size=(40, 6)).astype(np.float32)
    np.savez("set.npz", x=x, y=x[:, 3:].argmax(1))
    Path("more.cntk").write_text(
        """command = Train:Test ; modelPath = tuned ; reader = [ readerType = Dataset ; file = set.npz ]
        Train = [ ModelBuilder = [ model = model ] ; SGD = [ maxEpochs = 30 ; learningRatesPerMB = 6 ; momentumPerMB = 0
            batchNormalizationTimeConstant = 0 ] ]
        Test = [ action = test ; minibatchSize = 7 ]"""
    )
    output = train("more.cntk")
    (scores,) = evaluate(open_saved_model("tuned", 40).graph, {"features": x}).values()
    errors = np.mean(scores.argmax(1) != x[:, 3:].argmax(1))
    assert figures(output, "Final")[0]["errs"] == pytest.approx(errors)
    assert errors < 0.2 < figures(output, "Finished")[0]["errs"]


def test_make_mode(train):
    recipe = text_recipe(ONE_WEIGHT, "maxEpochs = 2 ; learningRatesPerMB = 9", [[1]], [[0]])

    def epochs(*overrides):
        return re.findall(r"Finished Epoch\[ (\d)", train(recipe, "command=Train", *overrides))

    assert epochs() == ["1", "2"]
    assert sorted(path.name for path in Path().glob("model*")) == ["model", "model.1", "model.ckp"]
    assert epochs() == []
    assert epochs("Train=[SGD=[maxEpochs=4;keepCheckPointFiles=true]]") == ["3", "4"]
    assert sorted(path.name for path in Path().glob("*.ckp")) == ["model.2.ckp", "model.3.ckp", "model.ckp"]
    assert epochs("makeMode=false") == ["1", "2"]
    assert [path.name for path in Path().glob("*.ckp")] == ["model.ckp"]


def test_a_version_1_checkpoint_resumes(train):
    """It was saved after one epoch of this recipe, with w = 1 - 1/8 and a velocity of 1/8."""
    for suffix in ("", ".ckp"):
        shutil.copyfile(ROOT / "tests" / "fixtures" / f"one_weight_v1.model{suffix}", f"model.1{suffix}")
    sgd = "maxEpochs = 2 ; learningRatesPerSample = 0.125 ; momentumPerSample = 0.5"
    assert "from 'model.1'" in train(text_recipe(ONE_WEIGHT, sgd, [[1]], [[0]]), "command=Train")
    assert weights("model")["w"].item() == 7 / 8 - (1 / 16 + 1 / 16 * 2 * 7 / 8)


def test_divergence_stops_the_run_and_saves_nothing_bad(train):
    with pytest.raises(ArmbenchError, match=r"not a finite number|not finite"):
        train(text_recipe(ONE_WEIGHT, "maxEpochs = 9 ; learningRatesPerMB = 1e18", [[1]], [[0]]))
    assert all(np.isfinite(weights(path)["w"]) for path in Path().glob("model.[0-9]"))
    assert not Path("model").exists()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("Test=[action=write]", "action = write is not supported"),
        ("Train=[SGD=[gradUpdateType=AdaGrad]]", "gradUpdateType = AdaGrad is not supported"),
        ("Train=[SGD=[maxEpocs=3]]", "maxEpocs is not supported in SGD"),
        ("Train=[SGD=[AutoAdjust=[a=1]]]", "AutoAdjust is not supported in SGD"),
        ("L1RegWeight=0.1", "L1RegWeight = 0.1 is not supported"),
        ("learningRatesPerSample=1", "cannot be given as well as learningRatesPerSample"),
        ("momentumPerMB=1", "momentumPerMB must be a number, at least 0 and below 1"),
        ("epochSize=3", "epochSize must be 0, or at least minibatchSize"),
        ("precision=double", "precision = double is not supported"),
        ("deviceId=0", "deviceId = 0 is not supported"),
        ("command=Train:Tset", "has no block called 'Tset'"),
        ("reader=[readerType=UCIFastReader]", "readerType = UCIFastReader is not supported"),
        ("reader=[file=absent.txt]", "cannot read absent.txt"),
        ("reader=[input=[features=[dim=5]]]", "has 6 values, but its dim is 5"),
        ("modelPath=.", "modelPath must name a file"),
        ("numProcesses=2;processId=0;coordinator=127.0.0.1:1", "numProcesses needs parallelTrain=true"),
        (
            "parallelTrain=true;Train=[SGD=[parallelTrain=[dataParallelSGD=[gradientBits=8]]]]",
            "gradientBits = 8 is not",
        ),
        ("maxEpochs", "an override looks like key=value"),
    ],
)
def test_a_mistake_in_any_command_stops_the_recipe_before_it_starts(train, override, message):
    with pytest.raises(UsageError, match=message):
        train(normalised_recipe(), override)
    assert not list(Path().glob("model*"))


def test_an_override_that_changes_nothing_is_pointed_out(train):
    with pytest.warns(UserWarning, match="the override maxEpochs has no effect"):
        train(text_recipe(ONE_WEIGHT, "maxEpochs = 1 ; learningRatesPerMB = 1", [[1]], [[0]]), "maxEpochs=5")
