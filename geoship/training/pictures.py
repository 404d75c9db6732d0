"""Chips and scenes alike, as labelled pictures to crop from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import shapely
from rasterio.windows import Window, subdivide

from geoship.backends import shrunk
from geoship.datasets import Sample, read_dataset, read_image
from geoship.datasets.images import image_size
from geoship.errors import GeoshipError
from geoship.hulls import Hulls, Image
from geoship.scene import Reader, Scene, describe
from geoship.training.pasting import Cutout, Harbour, cut_out
from geoship.training.recipe import Source

CACHE_BYTES = 6 * 2**30
PIECE_PX = 2304


@dataclass(frozen=True, eq=False)
class Picture:
    load: Callable[[], Image]
    width: int
    height: int
    ships: Hulls
    doubtful: Hulls = field(default_factory=Hulls.of)


class Pictures:
    """The training pictures of every source, decoded when first wanted and kept while they fit in memory."""

    def __init__(self, data: Path, sources: tuple[Source, ...]):
        self.sources = sources
        self.of_source: list[list[Picture]] = []
        self.validation: list[list[Sample]] = []
        names = set()
        for source in sources:
            if source.scenes or source.empty:
                found = [piece for path in _paths(data, source.scenes) for piece in _cut(path)]
                found += [
                    Picture(partial(read_image, p), *image_size(p), Hulls.of()) for p in _paths(data, source.empty)
                ]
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
        self._paste()
        if len(names) > 1:
            raise GeoshipError(f"{data}: the recipe's data sets name different classes. Give them the same `names`.")
        self.names = names.pop() if names else ("ship",)
        self.all = [picture for pictures in self.of_source for picture in pictures]
        mean_bytes = np.mean([3 * picture.width * picture.height for picture in self.all])
        self.pixels = lru_cache(max(int(CACHE_BYTES / mean_bytes), 8))(self._pixels)

    def _paste(self) -> None:
        lenders = [each for source, each in zip(self.sources, self.of_source, strict=True) if source.lends_ships]
        cutouts = [cutout for each in lenders for picture in each for cutout in cut_out(picture.load(), picture.ships)]
        rng = np.random.default_rng(0)
        for source, pictures in zip(self.sources, self.of_source, strict=True):
            if source.pasted_copies and cutouts:
                pictures[:] = [copy for each in pictures for copy in _pasted(each, source.pasted_copies, cutouts, rng)]

    def _pixels(self, picture: Picture, shrink: int) -> Image:
        return picture.load() if shrink == 1 else shrunk(self.pixels(picture, shrink // 2), 2)


def _pasted(picture: Picture, copies: int, cutouts: list[Cutout], rng: np.random.Generator) -> Iterator[Picture]:
    harbour = Harbour(picture.load(), Hulls.join([picture.ships, picture.doubtful]))
    for _ in range(copies):
        image, pasted = harbour.fill(cutouts, rng)
        yield replace(picture, load=image.view, ships=Hulls.join([picture.ships, pasted]))


def _paths(data: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(data.glob(pattern))]


def _cut(path: Path) -> Iterator[Picture]:
    """A scene in pieces, read just as `detect` reads it."""
    scene = describe(path)
    ships, doubtful = (_hulls(scene, path.with_suffix(suffix)) for suffix in (".geojson", ".ignore.geojson"))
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
    shapes = scene.pixel_shapes(path).geometry.to_numpy()
    upright = shapely.area(shapes) > 0.999 * shapely.area(shapely.envelope(shapes))
    if upright.all():
        return Hulls.from_envelopes(shapely.bounds(shapes))
    return Hulls.from_outlines(map(shapely.get_coordinates, shapes))
