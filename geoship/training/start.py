"""Turn what the user named, a model or a recipe, into the recipe and the first weights of a run."""

from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from msgspec.structs import replace

from geoship.errors import GeoshipError
from geoship.hulls import Hulls
from geoship.models import Model, load_model, model_folder, read_yaml
from geoship.networks import Network
from geoship.training.anchors import fit_anchors
from geoship.training.pictures import Pictures
from geoship.training.recipe import Recipe
from geoship.training.run import RECIPE

FINE_TUNING_RATE = 0.2
"""As a share of the rate that the model was trained with."""


def choose_recipe(
    model: str | Path, name: str, from_scratch: bool, device: torch.device
) -> tuple[Recipe, Model | None]:
    """A recipe file is taken as it is. A model lends its own recipe, less the data that it was trained on."""
    if Path(model).suffix.lower() in (".yaml", ".yml"):
        recipe = read_yaml(Path(model), Recipe)
        if not recipe.start or from_scratch:
            return recipe, None
        parent, design = load_model(recipe.start), recipe.card.architecture
        # The weights give sizes as multiples of their own anchors.
        if not design.anchors and design.strides == parent.card.architecture.strides:
            design = replace(design, anchors=parent.card.architecture.anchors)
        return replace(recipe, card=replace(recipe.card, architecture=design)), parent
    parent, path = load_model(model), model_folder(model) / RECIPE
    recipe = read_yaml(path, Recipe) if path.exists() else Recipe(card=parent.card)
    card = replace(parent.card, name=name, figures={}, limits=(), training="")
    usual = Recipe(card=card)
    recipe = replace(recipe, sources=usual.sources, marked={}, epochs=usual.epochs, start="")
    if device.type == "cpu":
        recipe = replace(recipe, batch=min(recipe.batch, usual.batch))
    if from_scratch:
        design = replace(card.architecture, anchors=())
        card = replace(card, summary=f"The {parent.card.name} network.", architecture=design, credits=(), terms="")
        return replace(recipe, card=card), None
    card = replace(card, summary=f"{parent.card.name}, fine-tuned.")
    return replace(recipe, card=card, rate=recipe.rate * FINE_TUNING_RATE), parent


def fit_to_data(recipe: Recipe, pictures: Pictures, data: Path) -> Recipe:
    """Fill in the classes and the anchors."""
    card, design = recipe.card, recipe.card.architecture
    ships = Hulls.join(picture.ships for picture in pictures.all)
    if not len(ships):
        raise GeoshipError(f"{data}: no training image has a label. Check that the labels lie where the layout needs.")
    if design.head == "anchors" and not design.anchors:
        left, top, right, bottom = ships.envelopes().T
        sizes = np.column_stack([right - left, bottom - top])
        sizes *= card.chip_scale * np.minimum(card.longest_px / sizes.max(axis=1, keepdims=True).clip(1), 1)
        sizes = np.vstack([sizes, sizes[:, ::-1]]) if recipe.augment.turns else sizes
        design = replace(design, anchors=fit_anchors(sizes, 3 * len(design.strides)))
    return replace(recipe, card=replace(card, classes=pictures.names, architecture=design))


def first_network(recipe: Recipe, parent: Model | None) -> Network:
    """A seeded network, with each of the parent's weights that fits. With other classes, the outputs do not."""
    torch.manual_seed(recipe.seed)
    network = Network(recipe.card.architecture, len(recipe.card.classes))
    if parent:
        own, given = network.state_dict(), safetensors.torch.load(parent.weights)
        own |= {name: value for name, value in given.items() if name in own and value.shape == own[name].shape}
        network.load_state_dict(own)
    return network
