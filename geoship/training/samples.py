"""Training samples: mosaics of crops, most of them placed on a ship or on a recent false alarm."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from geoship.backends.crowds import ZOOM
from geoship.hulls import Floats, Hulls, Image
from geoship.training import colours
from geoship.training.pictures import Picture, Pictures
from geoship.training.recipe import Recipe

MASK_STRIDE = 4
CROWD = 3
SHORTEST_PX = 3.0
"""A ship shrunk below this is not asked for, and hardly held against the network."""
COARSE = 0.3
"""How often a crop that is not on a ship is shrunk as by a coarser pass, where a pier has the size of a boat."""
CLOSER = 0.25
"""How often a mistake of a boat's size is enlarged, as by the search of a crowd."""
SMALLEST_PICTURE_PX = 48
OVERSIZE = 1.3, 1.6
"""In units of the card's `longest_px`: longer ships are left to a coarser pass, and still longer ones are background,
so that a hatch or a bridge is not taken for a boat."""
FALSE_ALARMS_EACH = 100
"""How many a draw chooses from. With fewer, it goes back to one less often."""


class Spot(NamedTuple):
    """A place in the training data."""

    source: int
    picture: int
    x: float
    y: float
    zoom: float
    length: float = 0
    """Of the hull there, if any."""

    @property
    def shrink(self) -> int:
        """The picture is shrunk by this before it is warped, which alone would alias."""
        return int(2 ** max(0, math.ceil(math.log2(0.6 / self.zoom))))


class Crop(NamedTuple):
    spot: Spot
    box: tuple[int, int, int, int]
    """Left, top, right and bottom, in the sample."""
    matrix: Floats
    """From the picture's pixels to the sample's."""
    tile: tuple[int, ...]
    """The picture's width and height, if its mirror images lie around it. Empty if nodata does."""


@dataclass
class Sample:
    pixels: Image
    ships: Floats
    """Rows of x, y, length, beam, angle, oriented, class and exactness. An upright label turns with its picture, and
    then says only that the hull's envelope at that angle is this box."""
    unlabelled: Floats
    """For each cell, the length under which a detection may be a ship with no label. Infinite where any may be."""
    weight: Floats
    """For each cell, less where its crop is crowded, or marinas would drown every other scene."""
    crops: list[Crop]


class Sampler:
    def __init__(self, pictures: Pictures, recipe: Recipe):
        self.pictures, self.recipe = pictures, recipe
        self.mistakes: dict[int, list[Spot]] = {}
        self._longest = recipe.card.longest_px * recipe.card.chip_scale
        self._labels = {
            picture: _rows(picture, source.exactness)
            for source, each in zip(pictures.sources, pictures.of_source, strict=True)
            for picture in each
        }
        self._sources = np.cumsum([source.share for source in pictures.sources])
        self._areas = [np.cumsum([p.width * p.height for p in each]) for each in pictures.of_source]
        # The root keeps one marina from standing in for a whole data set.
        self._ships = [np.cumsum([len(p.inside) ** 0.5 for p in each]) for each in pictures.of_source]

    def draw(self, rng: Generator, false_alarms: Sequence[Spot] = ()) -> Sample:
        size, augment = self.recipe.size, self.recipe.augment
        chance = rng.random()
        across = 2 if chance < augment.mosaic[0] else 3 if chance < sum(augment.mosaic) else 1
        pixels = np.empty((size, size, 3), np.uint8)
        unlabelled = np.zeros((size // MASK_STRIDE,) * 2, np.float32)
        weight, ships, crops = np.empty_like(unlabelled), [], []
        for (top, bottom), (left, right) in product(*(pairwise(_cuts(size, across, rng)) for _ in "yx")):
            crop = self._place((left, top, right, bottom), false_alarms, rng)
            cells = np.s_[top // MASK_STRIDE : bottom // MASK_STRIDE, left // MASK_STRIDE : right // MASK_STRIDE]
            ships.append(self._label(crop, unlabelled[cells]))
            weight[cells] = (CROWD / max(len(ships[-1]), CROWD)) ** 0.6
            pixels[top:bottom, left:right] = self._paint(crop, ships[-1][:, :2] - (left, top), rng)
            crops.append(crop)
        return Sample(colours.wear(pixels, augment, rng), np.concatenate(ships), unlabelled, weight, crops)

    def _choose(self, room: int, false_alarms: Sequence[Spot], rng: Generator) -> Spot:
        if rng.random() < self.recipe.mined * min(len(false_alarms) / FALSE_ALARMS_EACH, 1):
            return false_alarms[int(rng.integers(len(false_alarms)))]
        number = _weighted(self._sources, rng)
        source, card = self.pictures.sources[number], self.recipe.card
        mistakes = self.mistakes.get(number)
        if mistakes and rng.random() < self.recipe.reviewed * min(len(mistakes) / FALSE_ALARMS_EACH, 1):
            spot = mistakes[int(rng.integers(len(mistakes)))]
            closer = spot.length < card.crowd_px and rng.random() < CLOSER
            return spot._replace(zoom=spot.zoom * rng.uniform(0.8, 1.2) * (ZOOM if closer else 1))
        least, most = sorted(source.zoom)
        zoom = card.chip_scale * least * (most / least) ** (0.5 + self.recipe.augment.zooms * (rng.random() - 0.5))
        on_ship = rng.random() < source.on_ship and self._ships[number][-1] > 0
        index = _weighted((self._ships if on_ship else self._areas)[number], rng)
        picture = self.pictures.of_source[number][index]
        if not on_ship:
            if rng.random() < COARSE:
                smallest = min(zoom, SMALLEST_PICTURE_PX / min(picture.width, picture.height))
                zoom = max(zoom * rng.uniform(0.15, 0.5), smallest)
            return Spot(number, index, rng.uniform(0, picture.width), rng.uniform(0, picture.height), zoom)
        x, y, length, beam = self._labels[picture][rng.choice(picture.inside), :4]
        length = max(length, beam, 1)
        longest = min(1.25 * self._longest, 1.1 * room)
        if zoom * length > OVERSIZE[1] * self._longest and rng.random() < 0.15:
            return Spot(number, index, rng.normal(x, length / 5), rng.normal(y, length / 5), zoom)
        if zoom * length > longest:
            zoom = longest / length * rng.uniform(0.5, 1)
        zoom = max(zoom, min(2 * SHORTEST_PX / length, card.chip_scale))
        return Spot(number, index, x, y, zoom, length)

    def _place(self, box: tuple[int, int, int, int], false_alarms: Sequence[Spot], rng: Generator) -> Crop:
        augment, room = self.recipe.augment, np.subtract(box[2:], box[:2])
        spot = self._choose(room.min(), false_alarms, rng)
        picture = self.pictures.of_source[spot.source][spot.picture]
        quarters = rng.integers(4) if augment.turns else 0
        mirrored = rng.choice((-1, 1)) if augment.flips else 1
        tilted = rng.random() < 0.7
        angle = math.radians(90 * quarters + tilted * rng.uniform(-1, 1) * augment.rotation_deg)
        cos, sin = spot.zoom * math.cos(angle), spot.zoom * math.sin(angle)
        linear = np.array([[mirrored * cos, -sin], [mirrored * sin, cos]])
        # The crop slides to stay on the picture, as far as it can without losing the spot.
        slack = max(room.min() - spot.zoom * spot.length, 0) * 0.36 / spot.zoom
        half = np.minimum(room.mean() * 0.55 / spot.zoom, (picture.width / 2, picture.height / 2))
        at = np.array([spot.x, spot.y])
        middle = (at + rng.uniform(-slack, slack, 2)).clip(half, (picture.width, picture.height) - half)
        middle = middle.clip(at - slack, at + slack)
        # A small picture set in black would tell the network which data set it is from.
        small = min(picture.width, picture.height) * spot.zoom < room.max()
        tiled = small and rng.random() < augment.tiled
        tile = tuple(side + -side % spot.shrink for side in (picture.width, picture.height)) if tiled else ()
        return Crop(spot, box, np.column_stack([linear, box[:2] + room / 2 - linear @ middle]), tile)

    def _paint(self, crop: Crop, ships: Floats, rng: Generator) -> Image:
        spot, (left, top, right, bottom), matrix, tile = crop
        augment, shape, shrink = self.recipe.augment, (right - left, bottom - top), spot.shrink
        source = self.pictures.pixels(self.pictures.of_source[spot.source][spot.picture], shrink)
        # OpenCV counts from the middle of a pixel, and hulls from its corner.
        linear = matrix[:, :2] * shrink
        warp = np.column_stack([linear, matrix[:, 2] - (left, top) + linear.sum(axis=1) / 2 - 0.5])
        pixels = cv2.warpAffine(source, warp, shape, borderMode=cv2.BORDER_REFLECT if tile else cv2.BORDER_CONSTANT)
        valid = cv2.bitwise_not(cv2.inRange(pixels, (0, 0, 0), (0, 0, 0)))
        if rng.random() < augment.cloud:
            pixels = colours.add_clouds(pixels, ships, rng)
        pixels = colours.weather(colours.relight(pixels, augment, rng), augment, rng)
        return cv2.bitwise_and(pixels, pixels, mask=valid)

    def _label(self, crop: Crop, unlabelled: Floats) -> Floats:
        """The ships that the crop shows well. Those that it cuts or makes too small are marked in `unlabelled`."""
        spot, box, matrix, tile = crop
        picture = self.pictures.of_source[spot.source][spot.picture]
        unlabelled[:] = self.pictures.sources[spot.source].labelled_from_px * spot.zoom
        rows = self._labels[picture]
        if not len(rows):
            return rows
        if (tiny := rows[:, 2:4].max(axis=1) * spot.zoom < SHORTEST_PX).any():
            rows = rows[~tiny]
            np.maximum(unlabelled, 2 * SHORTEST_PX, out=unlabelled)
        if tile:
            rows = _mirror_images(rows, crop)
        centres = rows[:, :2] @ matrix[:, :2].T + matrix[:, 2]
        inset = np.minimum(centres - box[:2], box[2:] - centres)
        length = rows[:, 2:4].max(axis=1) * spot.zoom
        near = (inset.min(axis=1) > -length / 2 - 1) & ((length < OVERSIZE[1] * self._longest) | (rows[:, 6] < 0))
        rows, inset, length = rows[near], inset[near], length[near]
        axis = matrix[:, :2] @ [np.cos(rows[:, 4]), np.sin(rows[:, 4])] / spot.zoom
        rows[:, :2], rows[:, 2:4], rows[:, 4] = centres[near], rows[:, 2:4] * spot.zoom, np.arctan2(axis[1], axis[0])
        extent = np.abs(axis.T) * rows[:, 2:3] + np.abs(axis.T[:, ::-1]) * rows[:, 3:4]
        shown = (inset > 0.28 * extent).all(axis=1) & (rows[:, 6] >= 0)
        shown &= length <= OVERSIZE[0] * self._longest
        if not shown.all():
            for corners in Hulls.of(rows[~shown, :5] + (-box[0], -box[1], 6, 6, 0)).corners():
                cv2.fillConvexPoly(unlabelled, (corners // MASK_STRIDE).astype(np.int32), math.inf)
        return rows[shown]


def spots_at(crops: Sequence[Crop], x: float, y: float) -> list[Spot]:
    """The place in the training data that a pixel of a sample shows. None at the joins of a mosaic."""
    for spot, (left, top, right, bottom), matrix, tile in crops:
        if left + 8 <= x < right - 8 and top + 8 <= y < bottom - 8:
            at = (cv2.invertAffineTransform(matrix) @ (x, y, 1)).tolist()
            if tile:
                at = [abs(math.remainder(each, 2 * side)) for each, side in zip(at, tile, strict=True)]
            return [spot._replace(x=at[0], y=at[1], length=0)]
    return []


def _rows(picture: Picture, exactness: float) -> Floats:
    """A picture's labels in the columns of `Sample.ships`. Doubtful places have class -1."""
    hulls = Hulls.join([picture.ships, picture.doubtful])
    label = np.where(np.arange(len(hulls)) < len(picture.ships), hulls.label, -1)
    box = hulls.centres, hulls.length, hulls.beam, np.nan_to_num(hulls.angle)
    return np.column_stack([*box, hulls.oriented, label, np.full(len(hulls), exactness)])


def _mirror_images(rows: Floats, crop: Crop) -> Floats:
    """A picture's labels, in each of its mirror images that a crop reaches."""
    size, corners = np.array(crop.tile), list(product(crop.box[::2], crop.box[1::2], [1]))
    reached = (corners @ cv2.invertAffineTransform(crop.matrix).T // size).astype(int)
    places = np.array(list(product(*(range(min(each), max(each) + 1) for each in reached.T))))[:, None]
    envelopes = Hulls.of(rows[:, :5]).envelopes()
    signs, rows = 1 - 2 * (places % 2), np.tile(rows, (len(places), 1, 1))
    # A ship at the edge runs into its own image, and is then neither one ship nor two.
    rows[:, (envelopes[:, :2] < 1).any(axis=1) | (envelopes[:, 2:] > size - crop.spot.shrink).any(axis=1), 6] = -1
    rows[..., :2] = (places + places % 2) * size + signs * rows[..., :2]
    rows[..., 4] *= signs.prod(axis=2)
    return np.concatenate(rows)


def _weighted(running_total: Floats, rng: Generator) -> int:
    return int(np.searchsorted(running_total, rng.random() * running_total[-1], "right"))


def _cuts(size: int, across: int, rng: Generator) -> list[int]:
    inner = (np.arange(1, across) + rng.uniform(-0.2, 0.2, across - 1)) * size / across
    return [0, *(inner // MASK_STRIDE * MASK_STRIDE).astype(int).tolist(), size]
