"""A model folder may come from anyone."""

import msgspec
import numpy as np
import pytest
import safetensors.numpy
import torch
from msgspec.structs import replace
from small_networks import DESIGNS

from geoship import layers
from geoship.cards import Card
from geoship.errors import GeoshipError
from geoship.models import BUNDLED, CARD, WEIGHTS, load_model, read_yaml
from geoship.networks import Network
from geoship.networks.export import export
from geoship.training.recipe import Recipe
from geoship.training.run import save_model

LAUGHS = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))


def untrained(folder, design):
    if design.head == "anchors":
        design = replace(design, anchors=((8.0, 8.0),) * 3 * len(design.strides))
    examples = {layers.FIRST: [torch.ones(1, 3, 64, 64)]}
    if design.second_look:
        examples[layers.SECOND] = [torch.ones(1, 3, 48, 64)]
    save_model(folder, Card(name="a", architecture=design), export(Network(design, 1).eval(), examples))
    return folder


@pytest.fixture
def folder(tmp_path):
    return untrained(tmp_path, DESIGNS["two-looks"])


@pytest.mark.parametrize("recipe", sorted(BUNDLED.glob("*/recipe.yaml")), ids=lambda path: path.parent.name)
def test_each_bundled_network_passes_the_checks(recipe, tmp_path):
    load_model(untrained(tmp_path, read_yaml(recipe, Recipe).card.architecture))


@pytest.mark.parametrize(
    "text",
    ["!!bool perhaps", "[" * 200_000, LAUGHS, "&a [*a]", 'name: "\\e[2J"'],
    ids=["tag", "nesting", "aliases", "loop", "control character"],
)
def test_yaml_that_would_crash_or_hang_is_refused(text, tmp_path):
    (tmp_path / CARD).write_text(text)
    with pytest.raises(GeoshipError, match=r"card.yaml.*not valid YAML"):
        read_yaml(tmp_path / CARD, Card)


@pytest.mark.parametrize(
    ("layer", "changes"),
    [
        ("body_stem_conv", {"padding": 10**6}),
        ("body_stem_conv", {"groups": 0}),
        ("body_stem_conv", {"stride": 3}),
        ("body_stem_conv", {"weights": "outputs.0"}),
        ("body_stem_act", {"inputs": ("body_stem_act",)}),
        ("body_stem_act", {"operation": "add"}),
    ],
)
def test_layers_that_cannot_be_run_are_refused(layer, changes, folder):
    weights = (folder / WEIGHTS).read_bytes()
    looks = layers.read_layers(weights)
    looks[layers.FIRST][layer] = replace(looks[layers.FIRST][layer], **changes)
    header = {layers.KEY: msgspec.json.encode(looks).decode()}
    safetensors.numpy.save_file(safetensors.numpy.load(weights), folder / WEIGHTS, header)
    with pytest.raises(GeoshipError, match=r"weights.safetensors: .*body_stem"):
        load_model(folder)


def test_a_nan_in_the_weights_does_not_pass_for_an_empty_sea(folder):
    weights = (folder / WEIGHTS).read_bytes()
    bias = safetensors.numpy.load(weights)["outputs.0.bias"]
    (folder / WEIGHTS).write_bytes(weights.replace(bias.tobytes(), (bias * np.nan).tobytes()))
    with pytest.raises(GeoshipError, match=r"outputs.0.bias.*impossible"):
        load_model(folder)


def test_a_card_of_another_network_is_refused(folder):
    card = load_model(folder).card
    design = replace(card.architecture, channels=(16, 32, 32, 32), depths=(1, 1, 1), strides=(16,))
    (folder / CARD).write_bytes(msgspec.yaml.encode(replace(card, architecture=design)))
    with pytest.raises(GeoshipError, match=r"card.yaml: .*do not fit"):
        load_model(folder)
