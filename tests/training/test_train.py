import subprocess
import sys

import pytest
import safetensors.torch
import torch
from small_networks import DESIGNS

from geoship import training
from geoship.backends import detect_image, load_detector
from geoship.datasets import read_dataset, read_image
from geoship.evaluation.chips import score_chips
from geoship.models import BUNDLED, load_model, read_yaml
from geoship.training import train
from geoship.training.learner import Learner
from geoship.training.recipe import Augment, Recipe
from geoship.training.start import choose_recipe


@pytest.mark.parametrize("design", DESIGNS)
def test_each_network_overfits_a_few_images_and_its_folder_is_a_model(design, data, recipe, tmp_path):
    train(data, tmp_path / "run", model=recipe(design), epochs=250)
    model, samples = load_model(tmp_path / "run"), read_dataset(data).splits["val"]
    detector = load_detector(model)
    found = [detect_image(detector, read_image(sample.path), 0.05) for sample in samples]
    assert model.card.classes == ("ship", "barge")
    assert score_chips(samples, found, model.card.classes).ap50 > 0.95
    assert (tmp_path / "run" / "curves.png").stat().st_size > 1000
    assert load_model(tmp_path / "run" / "last").sha256 == model.sha256


def test_the_command_ends_by_naming_the_model(data, recipe, tmp_path):
    command = ["train", data, "-o", tmp_path / "run", "--model", recipe("two-looks"), "--epochs", "1"]
    result = subprocess.run([sys.executable, "-m", "geoship", *command], capture_output=True, text=True, check=True)
    assert result.stderr.endswith(f"--model {tmp_path / 'run'}\n")


@pytest.mark.parametrize("optimiser", ["muon", "adamw"])
def test_a_resumed_run_ends_just_as_an_unbroken_one(optimiser, data, recipe, tmp_path, monkeypatch):
    path = recipe("two-looks", optimiser=optimiser, augment=Augment(cloud=0.5), epochs=8)
    train(data, tmp_path / "unbroken", model=path)

    def dying(self, batch, step, progress, learn=Learner.learn):
        if step == 5:
            raise KeyboardInterrupt
        return learn(self, batch, step, progress)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "CHECKPOINT_SECONDS", 0)
        patch.setattr(Learner, "learn", dying)
        train(data, tmp_path / "broken", model=path)
    assert training.load_checkpoint(tmp_path / "broken")[0].step == 5
    train(data, tmp_path / "broken", resume=True)
    assert load_model(tmp_path / "broken").sha256 == load_model(tmp_path / "unbroken").sha256


def test_fine_tuning_keeps_the_weights_and_from_scratch_does_not(data, recipe, tmp_path, run):
    train(data, tmp_path / "parent", model=recipe(seed=1), epochs=20)
    stems = {}
    for name, options in {"tuned": [], "fresh": ["--from-scratch"]}.items():
        assert (
            run("train", data, "-o", tmp_path / name, "--model", tmp_path / "parent", "--epochs", 1, *options).status
            == 0
        )
    for name in ("parent", "tuned", "fresh"):
        stems[name] = safetensors.torch.load(load_model(tmp_path / name).weights)["body.stem.conv.weight"]
    assert torch.allclose(stems["tuned"], stems["parent"], atol=1e-3)
    assert not torch.allclose(stems["fresh"], stems["parent"], atol=1e-3)
    assert "hulls, fine-tuned." in run("models", tmp_path / "tuned").out


def test_a_recipe_that_starts_from_a_model_keeps_its_anchors(tmp_path):
    (path := tmp_path / "recipe.yaml").write_text("card: {name: further, architecture: {}}\nstart: lmsd-net")
    started, fresh = (choose_recipe(path, "", scratch, torch.device("cpu"))[0] for scratch in (False, True))
    assert started.card.architecture.anchors == load_model("lmsd-net").card.architecture.anchors != ()
    assert fresh.card.architecture.anchors == ()


def test_a_budget_of_minutes_ends_the_run(data, recipe, tmp_path):
    progress = train(data, tmp_path / "run", model=recipe(epochs=100_000), minutes=0.005)
    assert progress.done == 1 and progress.epoch < 1000
    assert "minutes" in load_model(tmp_path / "run").card.training


def test_a_folder_with_files_is_not_trained_over(data, recipe, tmp_path, run):
    result = run("train", data, "-o", tmp_path, "--model", recipe())
    assert result.status == 2 and "--resume" in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["hulls.yaml"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("card: {name: a, architecture: {}}\nepocs: 3", "epocs"),
        ("card: {name: a, architecture: {strides: [4]}}", "strides"),
        ("card: {name: a, architecture: {}}\nbatch: 0", "batch"),
        ("card: !!python/object/apply:os.getcwd []", "python/object"),
    ],
)
def test_a_bad_recipe_gets_one_line(text, cause, data, tmp_path, run):
    (tmp_path / "recipe.yaml").write_text(text)
    result = run("train", data, "-o", tmp_path / "run", "--model", tmp_path / "recipe.yaml")
    assert result.status == 2 and result.err.count("\n") == 1
    assert "recipe.yaml" in result.err and cause in result.err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "path", sorted(BUNDLED.glob("*/*recipe.yaml")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_each_bundled_recipe_is_valid_and_names_its_model(path):
    assert read_yaml(path, Recipe).card.name.startswith(path.parent.name)
