import copy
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
from geoship.training.pictures import Pictures
from geoship.training.recipe import Augment, Recipe, Stage
from geoship.training.start import choose_recipe, fit_to_data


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


@pytest.mark.parametrize(("optimiser", "looks", "dies_at"), [("muon", 20, 5), ("adamw", 20, 4), ("adamw", 0, 2)])
def test_a_resumed_run_ends_just_as_an_unbroken_one(optimiser, looks, dies_at, data, recipe, tmp_path, monkeypatch):
    then = Stage(after=0.5, looks=4), Stage(after=0.75, augment=Augment(flips=False))
    path = recipe("two-looks", optimiser=optimiser, augment=Augment(cloud=0.5), epochs=8, looks=looks, then=then)
    train(data, tmp_path / "unbroken", model=path)

    def dying(self, batch, step, progress, learn=Learner.learn):
        if step == dies_at:
            raise KeyboardInterrupt
        return learn(self, batch, step, progress)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "CHECKPOINT_SECONDS", 0)
        patch.setattr(Learner, "learn", dying)
        train(data, tmp_path / "broken", model=path)
    assert training.load_checkpoint(tmp_path / "broken")[0].step == dies_at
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


@pytest.mark.parametrize("from_scratch", [False, True])
def test_a_recipe_that_starts_from_a_model_keeps_its_anchors(from_scratch, data, tmp_path):
    (path := tmp_path / "recipe.yaml").write_text("card: {name: further, architecture: {}}\nstart: lmsd-net")
    recipe, parent = choose_recipe(path, "", from_scratch, torch.device("cpu"))
    anchors = fit_to_data(recipe, parent, Pictures(data, recipe), data).card.architecture.anchors
    assert len(anchors) == 9
    assert (anchors == load_model("lmsd-net").card.architecture.anchors) != from_scratch


def test_fine_tuning_drops_a_models_stages_and_from_scratch_keeps_them():
    tuned, fresh = (choose_recipe("general", "mine", scratch, torch.device("cpu"))[0] for scratch in (False, True))
    assert not tuned.then and fresh.then


def test_each_stage_has_its_own_settings_and_schedule(data, recipe, tmp_path, monkeypatch):
    steps = []

    def watched(self, batch, step, progress, learn=Learner.learn):
        before = copy.deepcopy(self.network.second.state_dict())
        losses = learn(self, batch, step, progress)
        learnt = any(not value.equal(before[name]) for name, value in self.network.second.state_dict().items())
        steps.append((progress, self.recipe.rate, len(batch.crops[0]), learnt))
        return losses

    monkeypatch.setattr(Learner, "learn", watched)
    then = Stage(after=0.25, looks=0), Stage(after=0.75, rate=0.001, augment=Augment(mosaic=(1, 0)))
    train(data, tmp_path / "run", model=recipe("two-looks", then=then), epochs=8)
    assert steps == [
        *((progress, 0.01, 1, True) for progress in (0, 0.5)),
        *((progress, 0.01, 1, False) for progress in (0, 0.25, 0.5, 0.75)),
        *((progress, 0.001, 4, True) for progress in (0, 0.5)),
    ]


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
        ("card: {name: a, architecture: {}}\nthen: [{after: 0.6}, {after: 0.3}]", "after"),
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
