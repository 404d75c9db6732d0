import cv2
import msgspec
import numpy as np
import pytest
from small_networks import DESIGNS

from geoship.cards import Card
from geoship.hulls import Hulls
from geoship.training.recipe import Augment, Recipe, Source


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Four chips of a white ship and a red barge, as both splits."""
    root, rng = tmp_path_factory.mktemp("chips"), np.random.default_rng(0)
    for folder in ("images", "labels"):
        (root / folder).mkdir()
    for number in range(4):
        image = rng.normal((70, 50, 20), 3, (64, 64, 3)).astype(np.uint8)
        boxes = [[20, 19, 24, 7, 0.2 + 0.75 * number], [44, 45, 20, 9, 2.9 - 0.7 * number]]
        rows = []
        for label, corners in enumerate(Hulls.of(boxes + rng.uniform(-3, 3, (2, 5)) * (1, 1, 0, 0, 0)).corners()):
            colour = [(240, 240, 240), (40, 40, 220)][label]
            cv2.fillConvexPoly(image, ((corners - 0.5) * 16).astype(np.int32), colour, shift=4)
            rows.append(" ".join(map(str, [label, *(corners / 64).ravel()])))
        cv2.imwrite(root / "images" / f"{number}.png", image)
        (root / "labels" / f"{number}.txt").write_text("\n".join(rows))
    (root / "data.yaml").write_text("train: images\nval: images\nnames: [ship, barge]\n")
    return root / "data.yaml"


@pytest.fixture
def recipe(tmp_path):
    """Write a recipe with little augmentation."""

    def write(design="hulls", **changes):
        plain = Augment(mosaic=(0, 0), rotation_deg=0, turns=False, hue=0, saturation=0, tone=0, fog=0, wear=0)
        settings = {"augment": plain, "size": 64, "batch": 4, "rate": 0.01, "sources": (Source(zoom=(1, 1)),)}
        path = tmp_path / f"{design}.yaml"
        path.write_bytes(
            msgspec.yaml.encode(Recipe(card=Card(name=design, architecture=DESIGNS[design]), **settings | changes))
        )
        return path

    return write
