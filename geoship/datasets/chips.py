"""The chips of one scene, with the pixels that `detect` sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from geopandas import GeoDataFrame
from rasterio.features import geometry_mask
from rasterio.transform import Affine
from rasterio.windows import Window
from tqdm import tqdm

from geoship.datasets.images import write_image
from geoship.datasets.placing import MARGIN_PX, Windows, empty_windows, windows_around
from geoship.errors import UnreadableError
from geoship.hulls import Hulls
from geoship.output.globe import unwrapped
from geoship.scene import Reader, Scene

LEAST_VISIBLE = 0.25
"""A ship with less of its area in a chip gets no label there. It is whole in another."""
LEAST_VALID = 0.25
"""An empty chip with a smaller share of valid pixels teaches nothing."""


@dataclass(frozen=True, slots=True, eq=False)
class Chip:
    image: Path
    size: tuple[int, int]
    hulls: Hulls
    footprint: shapely.Polygon
    """In degrees, and a little inside the chip, so that neighbours do not meet."""


class Cutter:
    """`rows` are in the scene's pixels, with `review` and `label`. Each chip's path starts with `prefix`."""

    def __init__(self, scene: Scene, rows: GeoDataFrame, names: Sequence[str], prefix: Path) -> None:
        self.scene, self.prefix = scene, prefix
        self.shapes, self.review = rows.geometry.to_numpy(), rows["review"].to_numpy()
        self.ships = shapely.STRtree(self.shapes[self.review == "ship"])
        self.labels = np.array([names.index(name) for name in rows["label"][self.review == "ship"]], int)
        self.doubts = shapely.STRtree(shapely.buffer(self.shapes[self.review == "unreviewed"], MARGIN_PX))

    def cut(self, area: shapely.Geometry, size: int, negatives: float, rng: np.random.Generator) -> list[Chip]:
        """Chips around every reviewed row, then empty ones from the rest of the labelled `area`."""
        extent = self.scene.width, self.scene.height
        around = windows_around(self.shapes[self.review != "unreviewed"], self.doubts.geometries, size, extent, rng)
        taken = np.concatenate([self.ships.geometries, self.doubts.geometries, shapely.box(*around.T)])
        empty = empty_windows(taken, area, size, extent, rng)
        with Reader(self.scene) as reader:
            chips = self._write(reader, around, area, 0)
            wanted = len(chips) + round(negatives * max(len(chips), 1))
            while len(chips) < wanted and len(empty):
                batch, empty = np.split(empty, [wanted - len(chips)])
                chips += self._write(reader, batch, area, LEAST_VALID)
        return chips

    def _write(self, reader: Reader, windows: Windows, area: shapely.Geometry, least_valid: float) -> list[Chip]:
        chips = []
        # From the top down, the only order that is quick in every format.
        in_order = windows[np.lexsort(windows.T[:2])].tolist()
        for left, top, right, bottom in tqdm(in_order, self.scene.name, leave=False, disable=None, unit="chip"):
            patch = reader.read(Window(left, top, right - left, bottom - top))
            if patch.unreadable:
                raise UnreadableError(f"{self.scene.source}: it is truncated or corrupt near row {top}. Get it again.")
            if patch.valid is not None and patch.valid.mean() < least_valid:
                continue
            box = shapely.box(left, top, right, bottom)
            if not (unknown := self._unknown(box, area)).is_empty:
                patch.rgb[geometry_mask([unknown], patch.rgb.shape[:2], Affine.translation(left, top), invert=True)] = 0
            image = self.prefix.with_name(f"{self.prefix.name}_{top}_{left}_{right - left}.png")
            write_image(image, patch.rgb)
            corners = self.scene.to_lonlat(shapely.get_coordinates(box.buffer(-0.1, join_style="mitre")))
            footprint = shapely.Polygon(unwrapped(corners, unwrapped(corners[0], 0)[0]))
            chips.append(Chip(image, (right - left, bottom - top), self._hulls(box).moved(-left, -top), footprint))
        return chips

    def _unknown(self, box: shapely.Polygon, area: shapely.Geometry) -> shapely.Geometry:
        """Where a ship may be that has no label. Left as it is, it would be taught as background."""
        unknown = shapely.union_all([box - area, *self.doubts.geometries[self.doubts.query(box)]])
        return unknown - shapely.union_all([shapely.Polygon(), *self.ships.geometries[self.ships.query(box)]])

    def _hulls(self, box: shapely.Polygon) -> Hulls:
        near = np.sort(self.ships.query(box))
        whole = self.ships.geometries[near]
        parts = shapely.intersection(whole, box)
        in_scene = shapely.intersection(whole, shapely.box(0, 0, self.scene.width, self.scene.height))
        shown = shapely.area(parts) > LEAST_VISIBLE * shapely.area(in_scene)
        return Hulls.from_outlines(map(shapely.get_coordinates, parts[shown]), label=self.labels[near[shown]])
