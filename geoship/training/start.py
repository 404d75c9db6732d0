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
        return recipe, load_model(recipe.start) if recipe.start and not from_scratch else None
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
    return replace(recipe, card=card, rate=recipe.rate * FINE_TUNING_RATE, then=()), parent


def fit_to_data(recipe: Recipe, parent: Model | None, pictures: Pictures, data: Path) -> Recipe:
    """Fill in the classes and the anchors."""
    card, design = recipe.card, recipe.card.architecture
    ships = Hulls.join(picture.ships for picture in pictures.all)
    if not len(ships):
        raise GeoshipError(f"{data}: no training image has a label. Check that the labels lie where the layout needs.")
    if design.head == "anchors" and not design.anchors:
        design = replace(design, anchors=_anchors(recipe, parent, ships))
    return replace(recipe, card=replace(card, classes=pictures.names, architecture=design))


def _anchors(recipe: Recipe, parent: Model | None, ships: Hulls) -> tuple[tuple[float, float], ...]:
    """The parent's, since its weights give sizes as multiples of them, or else those that fit the ships."""
    card, strides = recipe.card, recipe.card.architecture.strides
    if parent and parent.card.architecture.anchors and parent.card.architecture.strides == strides:
        return parent.card.architecture.anchors
    left, top, right, bottom = ships.envelopes().T
    sizes = np.column_stack([right - left, bottom - top])
    sizes *= card.chip_scale * np.minimum(card.longest_px / sizes.max(axis=1, keepdims=True).clip(1), 1)
    return fit_anchors(np.vstack([sizes, sizes[:, ::-1]]) if recipe.augment.turns else sizes, 3 * len(strides))


def first_network(recipe: Recipe, parent: Model | None) -> Network:
    """A seeded network, with each of the parent's weights that fits. With other classes, the outputs do not."""
    torch.manual_seed(recipe.seed)
    network = Network(recipe.card.architecture, len(recipe.card.classes))
    if parent:
        own, given = network.state_dict(), safetensors.torch.load(parent.weights)
        own |= {name: value for name, value in given.items() if name in own and value.shape == own[name].shape}
        network.load_state_dict(own)
    return network
