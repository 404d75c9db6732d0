"""Chips and scenes alike, as labelled pictures to crop from."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import shapely
from dask.system import CPU_COUNT
from numpy.typing import NDArray
from rasterio.windows import Window, subdivide

from geoship.datasets import Sample, read_dataset, read_image
from geoship.datasets.images import image_size
from geoship.datasets.shapes import is_upright
from geoship.datasets.threads import in_threads
from geoship.errors import GeoshipError
from geoship.hulls import Hulls, Image
from geoship.passes import shrunk
from geoship.scene import Reader, Scene, describe
from geoship.training.pasting import cut_out, filled
from geoship.training.recipe import Mark, Marks, Recipe

CACHE_BYTES = 8 * 2**30
PIECE_PX = 2304
CAN_FORK = sys.platform == "linux"


@dataclass(frozen=True, eq=False)
class Picture:
    load: Callable[[], Image]
    width: int
    height: int
    ships: Hulls
    doubtful: Hulls = field(default_factory=Hulls.of)

    @property
    def inside(self) -> NDArray[np.intp]:
        """Which ships have their centres on it."""
        x, y = self.ships.x, self.ships.y
        return np.flatnonzero((x >= 0) & (x < self.width) & (y >= 0) & (y < self.height))


class Pictures:
    """The training pictures of every source, decoded when first wanted and kept while they fit in memory."""

    def __init__(self, data: Path, recipe: Recipe):
        self.sources, self._marked = recipe.sources, recipe.marked
        self.of_source: list[list[Picture]] = []
        self.validation: list[list[Sample]] = []
        names, unmet = set(), set(recipe.marked)
        for source in self.sources:
            if source.scenes or source.empty:
                scenes, images = _paths(data, source.scenes), _paths(data, source.empty)
                found = list(chain(*in_threads(lambda path: list(_cut(path, *self._marks(path))), scenes, "reading")))
                found += [Picture(partial(read_image, path), *image_size(path), *self._marks(path)) for path in images]
                unmet -= {path.name for path in scenes + images}
            else:
                dataset = read_dataset(data / source.data)
                samples = dataset.splits.get("train", [])
                found = [Picture(partial(read_image, s.path), s.width, s.height, s.hulls) for s in samples]
                self.validation.append(dataset.splits.get("val", []))
                names.add(dataset.names)
            if not found:
                where = data / (source.data or " ".join(source.scenes + source.empty))
                raise GeoshipError(f"{where}: no training images. Give a data set with a `train` split.")
            self.of_source.append(found)
        if unmet:
            raise GeoshipError(f"{data}: no source has {min(unmet)}. Correct its name under the recipe's `marked`.")
        self._paste()
        if len(names) > 1:
            raise GeoshipError(f"{data}: the recipe's data sets name different classes. Give them the same `names`.")
        self.names = names.pop() if names else ("ship",)
        self.all = [picture for pictures in self.of_source for picture in pictures]
        self._kept: dict[tuple[Picture, int], Image] = {}
        self._room = CACHE_BYTES

    def pixels(self, picture: Picture, shrink: int) -> Image:
        if (image := self._kept.get((picture, shrink))) is None:
            image = picture.load() if shrink == 1 else shrunk(self.pixels(picture, shrink // 2), 2)
            if self._room > 0:
                self._kept[picture, shrink] = image
                self._room -= image.nbytes
        return image

    def decode_all(self) -> None:
        """As many as fit, so that forked workers share them and keep none of their own."""

        def decode(picture: Picture) -> None:
            if self._room > 0:
                self.pixels(picture, 8)

        in_threads(decode, self.all, "decoding")

    def _marks(self, path: Path) -> tuple[Hulls, Hulls]:
        marks = self._marked.get(path.name, Marks())
        return _between_ends(marks.ships), _between_ends(marks.doubtful)

    def _paste(self) -> None:
        lenders = [each for source, each in zip(self.sources, self.of_source, strict=True) if source.lends_ships]
        cut = in_threads(lambda picture: list(cut_out(picture.load(), picture.ships)), list(chain(*lenders)), "cutting")
        cutouts = list(chain(*cut))
        for source, pictures in zip(self.sources, self.of_source, strict=True):
            if source.pasted_copies and cutouts:
                # Each picture takes seconds of pure Python.
                pool = ProcessPoolExecutor(CPU_COUNT, get_context("fork")) if CAN_FORK else ThreadPoolExecutor()
                with pool:
                    jobs = {
                        each: pool.submit(
                            filled, each.load(), Hulls.join([each.ships, each.doubtful]), cutouts, source.pasted_copies
                        )
                        for each in pictures
                    }
                pictures[:] = [
                    replace(picture, load=image.view, ships=Hulls.join([picture.ships, pasted]))
                    for picture, job in jobs.items()
                    for image, pasted in job.result()
                ]


def _paths(data: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(data.glob(pattern)) if not path.is_dir()]


def _between_ends(marks: tuple[Mark, ...]) -> Hulls:
    rows = np.reshape(marks, (-1, 5))
    centres, (dx, dy) = (rows[:, :2] + rows[:, 2:4]) / 2, (rows[:, 2:4] - rows[:, :2]).T
    return Hulls.of(np.column_stack([centres, np.hypot(dx, dy), rows[:, 4], np.arctan2(dy, dx) % np.pi]))


def _cut(path: Path, ships: Hulls, doubtful: Hulls) -> Iterator[Picture]:
    """A scene in pieces, read just as `detect` reads it."""
    scene = describe(path)
    ships = Hulls.join([_hulls(scene, path.with_suffix(".geojson")), ships])
    doubtful = Hulls.join([_hulls(scene, path.with_suffix(".ignore.geojson")), doubtful])
    with Reader(scene) as reader:
        for strip in subdivide(Window(0, 0, scene.width, scene.height), PIECE_PX, scene.width):
            pixels = reader.read(strip).rgb
            for left in range(0, scene.width, PIECE_PX):
                piece = pixels[:, left : left + PIECE_PX].copy()
                if np.count_nonzero(piece) > piece.size / 4:
                    here = (hulls.moved(-left, -strip.row_off) for hulls in (ships, doubtful))
                    yield Picture(piece.view, piece.shape[1], piece.shape[0], *here)


def _hulls(scene: Scene, path: Path) -> Hulls:
    if not path.exists():
        return Hulls.of()
    shapes = scene.pixel_shapes(path)
    if is_upright(shapes).all():
        return Hulls.from_envelopes(shapes.bounds)
    return Hulls.from_outlines(map(shapely.get_coordinates, shapes.geometry))
