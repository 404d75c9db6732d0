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

from geoship.bars import Bar
from geoship.datasets.images import write_image
from geoship.datasets.placing import MARGIN_PX, Shapes, Windows, empty_windows, windows_around
from geoship.errors import UnreadableError
from geoship.hulls import Hulls, Image
from geoship.output.globe import unwrapped
from geoship.scene import Reader, Scene

LEAST_VISIBLE = 0.25
"""A ship with less of its area in a chip gets no label there. It is whole in another."""
LEAST_VALID = 0.25
"""An empty chip with a smaller share of valid pixels teaches nothing."""


@dataclass(slots=True, eq=False)
class Chip:
    image: Path
    box: shapely.Polygon
    """In the scene's pixels."""
    hulls: Hulls
    footprint: shapely.Polygon
    """In degrees, and a little inside the chip, so that neighbours do not meet."""
    split: str


class Cutter:
    """`rows`, with `review` and `label`, and the labelled `area` are in the scene's pixels."""

    def __init__(
        self, scene: Scene, area: shapely.Geometry, rows: GeoDataFrame, names: Sequence[str], prefix: Path, size: int
    ) -> None:
        self.scene, self.area, self.prefix, self.size = scene, area, prefix, size
        self.extent, frame = (scene.width, scene.height), shapely.box(0, 0, scene.width, scene.height)
        shapes, review = shapely.intersection(rows.geometry.to_numpy(), frame), rows["review"].to_numpy()
        self.targets = shapes[review != "unreviewed"]
        self.ships = shapely.STRtree(shapes[review == "ship"])
        self.labels = np.array([names.index(name) for name in rows["label"][review == "ship"]], int)
        self.doubts = shapely.STRtree(shapely.buffer(shapes[review == "unreviewed"], MARGIN_PX))
        self.chips: list[Chip] = []

    def left_out(self) -> Shapes:
        """The reviewed rows that no chip of a split holds whole."""
        boxes = shapely.STRtree([chip.box for chip in self.chips if chip.split])
        return np.delete(self.targets, boxes.query(self.targets, "covered_by")[0])

    def cut_around_rows(self, split: str, forbidden: Shapes, rng: np.random.Generator, shrink: int = 1) -> None:
        size = self.size // shrink
        windows = windows_around(self.left_out(), self.doubts.geometries, forbidden, size, self.extent, rng)
        self._write(windows, split, 0)

    def cut_empty(self, split: str, forbidden: Shapes, count: int, rng: np.random.Generator) -> None:
        taken = np.concatenate([self.targets, self.doubts.geometries, forbidden])
        windows = empty_windows(taken, self.area, self.size, self.extent, rng)
        wanted = len(self.chips) + count
        while len(self.chips) < wanted and len(windows):
            batch, windows = np.split(windows, [wanted - len(self.chips)])
            self._write(batch, split, LEAST_VALID)

    def _write(self, windows: Windows, split: str, least_valid: float) -> None:
        if not len(windows):
            return
        # From the top down, the only order that is quick in every format.
        in_order = windows[np.lexsort(windows.T[:2])].tolist()
        with Reader(self.scene, rows_kept=2 * self.scene.block_shape[0] + self.size) as reader:
            for left, top, right, bottom in Bar(in_order, self.scene.name, unit="chip"):
                patch = reader.read(Window(left, top, right - left, bottom - top))
                if patch.unreadable:
                    raise UnreadableError(f"{self.scene.source}: truncated or corrupt near row {top}. Get it again.")
                if patch.valid is None or patch.valid.mean() >= least_valid:
                    self.chips.append(self._chip(patch.rgb, shapely.box(left, top, right, bottom), split))

    def _chip(self, rgb: Image, box: shapely.Polygon, split: str) -> Chip:
        left, top = map(int, box.bounds[:2])
        # Left as it is, a ship with no label would be taught as background.
        unknown = shapely.union_all([box - self.area, *self.doubts.geometries[self.doubts.query(box)]])
        unknown -= shapely.union_all([shapely.Polygon(), *self.ships.geometries[self.ships.query(box)]])
        if not unknown.is_empty:
            rgb[geometry_mask([unknown], rgb.shape[:2], Affine.translation(left, top), invert=True)] = 0
        image = self.prefix.with_name(f"{self.prefix.name}-{len(self.chips)}_{top}_{left}.png")
        write_image(image, rgb)
        corners = self.scene.to_lonlat(shapely.get_coordinates(box.buffer(-0.1, join_style="mitre")))
        footprint = shapely.Polygon(unwrapped(corners, unwrapped(corners[0], 0)[0]))
        return Chip(image, box, self._hulls(box).moved(-left, -top), footprint, split)

    def _hulls(self, box: shapely.Polygon) -> Hulls:
        near = np.sort(self.ships.query(box))
        whole = self.ships.geometries[near]
        parts = shapely.intersection(whole, box)
        shown = shapely.area(parts) > LEAST_VISIBLE * shapely.area(whole)
        return Hulls.from_outlines(map(shapely.get_coordinates, parts[shown]), label=self.labels[near[shown]])
