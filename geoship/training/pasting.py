"""Berth ships cut from fine imagery in coarse scenes, where labelled ships at a quay are too few to learn from."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from geoship.hulls import Floats, Hulls, Image

SHORTEST_CUTOUT_PX = 36
LENGTHS_PX = (7, 44)
"""70 to 440 m in Sentinel-2."""
SMALL_PX = (5, 14)
WAYS = {"alongside": 0.74, "stern to": 0.14, "at anchor": 0.06, "under way": 0.06}
SHORE_PX_FOR_EACH_TRY = 36
FOAM = np.array([215.0, 245.0, 250.0])
CRANE_COLOURS = (255, 255, 255), (250, 130, 90), (110, 140, 200), (220, 200, 150), (30, 30, 35)


@dataclass(frozen=True, slots=True, eq=False)
class Cutout:
    """A hull lying along x."""

    pixels: Image
    cover: NDArray[np.uint8]
    water: Floats
    """The colour of the water that it lay in."""


def cut_out(image: Image, ships: Hulls) -> Iterator[Cutout]:
    """The ships that lie alone in calm water, and so can be told from it by colour."""
    for box in ships[ships.longest >= SHORTEST_CUTOUT_PX].envelopes().round().astype(int):
        (left, top), (right, bottom) = box[:2] - 6, box[2:] + 6
        if min(left, top) < 0 or right > image.shape[1] or bottom > image.shape[0]:
            continue
        patch = image[top:bottom, left:right]
        rim = np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]])
        water = np.median(rim, axis=0)
        ripple = np.percentile(np.abs(rim - water).max(axis=1), 97)
        hull = cv2.morphologyEx(_unlike(patch, water, ripple + 12), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
        if ripple > 22 or not hull.any():
            continue
        outline = cv2.convexHull(cv2.findNonZero(hull))
        found = Hulls.from_outlines([outline])
        length, beam, angle = found.length[0] + 1, found.beam[0] + 1, found.angle[0]
        whole = length > 0.85 * (box[2:] - box[:2]).max() and hull.sum() > 0.6 * length * beam
        if whole and 3.3 < length / beam < 10:
            upright = cv2.getRotationMatrix2D((found.x[0], found.y[0]), math.degrees(angle), 1)
            upright[:, 2] += (length / 2 - 0.5 - found.x[0], beam / 2 - 0.5 - found.y[0])
            cover = cv2.fillConvexPoly(np.zeros_like(hull), outline, 255)
            pixels, cover = (cv2.warpAffine(each, upright, (round(length), round(beam))) for each in (patch, cover))
            yield Cutout(pixels, cover, water)


def filled(image: Image, taken: Hulls, cutouts: list[Cutout], copies: int) -> list[tuple[Image, Hulls]]:
    harbour, rng = Harbour(image, taken), np.random.default_rng(image.shape)
    return [harbour.fill(cutouts, rng) for _ in range(copies)]


class Harbour:
    """A scene whose water has been told from its land."""

    def __init__(self, image: Image, taken: Hulls):
        self.image, self.taken = image, taken
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        calm = (cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8)) < 9) & (grey > 0) & (grey < 200)
        open_water = _large_parts(calm, 1500).astype(np.float32)
        nearby = cv2.blur(open_water, (91, 91))[..., None]
        self.colour = cv2.blur(image * open_water[..., None], (91, 91)) / nearby.clip(1e-4)
        self.water = _large_parts((nearby[..., 0] > 1e-3) & (_unlike(image, self.colour, 15) == 0), 4000)
        # A forest is as calm as water, but seldom as large as the sea beside it.
        self.water = _large_parts(self.water, int(self.water.sum()) // 5)
        self.offshore = cv2.distanceTransform(self.water.astype(np.uint8), cv2.DIST_L2, 5)
        self.seaward = np.stack(np.gradient(cv2.GaussianBlur(self.offshore, (0, 0), 3))[::-1], axis=-1)
        land = cv2.blur((~self.water & (grey > 0)).astype(np.float32), (15, 15))
        self.shore = np.argwhere((self.offshore > 0) & (self.offshore < 1.5) & (land > 0.15))[:, ::-1]

    def fill(self, cutouts: list[Cutout], rng: Generator) -> tuple[Image, Hulls]:
        """The scene with ships alongside its shores, rafted, stern to the quay and offshore; and their hulls."""
        image, free, boxes = self.image.copy(), self.water.astype(np.uint8), []
        for corners in self.taken.corners():
            cv2.fillConvexPoly(free, corners.astype(np.int32), 0)
        for at in self.shore[rng.integers(len(self.shore) or 1, size=len(self.shore) // SHORE_PX_FOR_EACH_TRY)]:
            bearing = math.atan2(*self.seaward[at[1], at[0]][::-1])
            out, along = np.array([[math.cos(bearing), math.sin(bearing)], [-math.sin(bearing), math.cos(bearing)]])
            way = list(WAYS)[rng.choice(len(WAYS), p=list(WAYS.values()))]
            berthed, large = way in ("alongside", "stern to"), {"alongside": 0.62, "stern to": 0}.get(way, 0.25)
            length = rng.uniform(*LENGTHS_PX if rng.random() < large else SMALL_PX)
            edge = at + 0.5 + out * (rng.uniform(-1.8, 0) if berthed else rng.uniform(8, 80))
            angle = {"alongside": bearing + math.pi / 2, "stern to": bearing}.get(way, rng.uniform(0, 2 * math.pi))
            quay = (at - 2 * out + np.linspace(-0.5, 0.5, 9)[:, None] * length * along).astype(int)
            if berthed and _at(self.water, quay).mean() > 0.25:
                continue
            rafted = rng.integers(1, 6) if way == "stern to" else 1 + (berthed and length < 18 and rng.random() < 0.25)
            for _ in range(rafted):
                cutout = cutouts[rng.integers(len(cutouts))]
                beam = max(
                    length * cutout.cover.shape[0] / cutout.cover.shape[1], rng.uniform(1.8, min(length / 1.8, 4))
                )
                centre = edge + (out * length + along * beam if way == "stern to" else out * beam) / 2
                box = [*centre, length, beam, angle % math.pi]
                if not self._paste(image, free, cutout, box, rng):
                    break
                boxes.append(box)
                if way == "alongside" and length > 12 and rng.random() < 0.4:
                    _add_cranes(image, edge, along * length, out * beam, rng)
                if way == "under way":
                    self._add_wake(image, centre, length, beam, angle, rng)
                edge = edge + (along if way == "stern to" else out) * (beam + rng.uniform(0.5, 3))
                length *= rng.uniform(0.85, 1.1)
        return image, Hulls.of(boxes)

    def _paste(self, image: Image, free: NDArray[np.uint8], cutout: Cutout, box: list[float], rng: Generator) -> bool:
        x, y, length, beam, angle = box
        reach = int(length / 2) + 5
        left, top, side = int(x) - reach, int(y) - reach, 2 * reach
        window = np.s_[top : top + side, left : left + side]
        if min(left, top) < 0 or free[window].shape != (side, side):
            return False
        # Maps show ships brighter, flatter and bluer than a linear scale does. Haze lifts a ship as it lifts the water.
        gamma, water = rng.uniform(1, 1.5), self.colour[int(y), int(x)]
        gain = np.exp(rng.uniform(-0.3, 0.65) + rng.uniform(-0.05, 0.25) * np.array([1, 0, -0.7]))
        colours = 255 * gain * ((cutout.pixels / 255) ** gamma - 0.7 * (cutout.water / 255) ** gamma) + 0.85 * water
        layer = np.dstack([colours.clip(0), np.ones(cutout.cover.shape)]) * (cutout.cover / 255)[..., None]
        layer = cv2.resize(layer, (round(2 * length), round(2 * beam)), interpolation=cv2.INTER_AREA)
        middle = (layer.shape[1] - 1) / 2, (layer.shape[0] - 1) / 2
        turn = cv2.getRotationMatrix2D(middle, 180 * rng.integers(2) - math.degrees(angle), 1)
        turn[:, 2] += 2 * np.array([x - left, y - top]) - 0.5 - middle
        layer = cv2.GaussianBlur(cv2.warpAffine(layer, turn, (2 * side, 2 * side)), (0, 0), rng.uniform(0.5, 1.3))
        layer = cv2.resize(layer, (side, side), interpolation=cv2.INTER_AREA)
        hull = layer[..., 3] > 0.4
        pasted = (image[window] * (1 - layer[..., 3:]) + layer[..., :3]).clip(0, 255)
        if not hull.any() or free[window][hull].mean() < 0.68 or np.abs(pasted - image[window])[hull].mean() < 14:
            return False
        image[window], free[window][hull] = pasted.round(), 0
        return True

    def _add_wake(self, image: Image, centre: Floats, length: float, beam: float, angle: float, rng: Generator) -> None:
        """Foam that spreads and fades behind a hull, and is no part of its length."""
        window = tuple(slice(max(int(at) - 70, 0), int(at) + 70) for at in centre[::-1])
        y, x = np.mgrid[window][:, : image[window].shape[0], : image[window].shape[1]] + 0.5 - centre[::-1, None, None]
        behind = x * math.cos(angle) + y * math.sin(angle) - length / 2
        aside = y * math.cos(angle) - x * math.sin(angle) - rng.normal(0, 0.003) * behind**2
        width = 0.4 * beam + rng.uniform(0, 0.08) * behind.clip(0)
        foam = np.exp(-behind.clip(0) / rng.uniform(3, 16) - 0.5 * (aside / width) ** 2) * (behind + 1).clip(0, 1)
        foam *= rng.uniform(0.1, 0.8) * rng.uniform(0.95, 1.1, foam.shape) * self.water[window]
        image[window] = (image[window] + foam[..., None] * (FOAM - image[window])).round()


def _add_cranes(image: Image, berth: Floats, along: Floats, across: Floats, rng: Generator) -> None:
    """Gantries on the quay, with their booms over a ship."""
    corner = np.maximum(berth.astype(int) - 40, 0)
    window = image[corner[1] : corner[1] + 80, corner[0] : corner[0] + 80]
    cover = np.zeros((4 * window.shape[0], 4 * window.shape[1]), np.float32)
    for place in rng.uniform(-0.6, 0.6, rng.integers(2, 7)):
        foot = berth - corner + place * along - across / np.hypot(*across) * rng.uniform(1, 2.5)
        start, tip = ((4 * point).astype(int).tolist() for point in (foot, foot + across * rng.uniform(1, 2)))
        cv2.line(cover, start, tip, rng.uniform(0.4, 0.9), 3)
        cv2.circle(cover, start, int(rng.integers(3, 6)), 1, cv2.FILLED)
    cover = cv2.resize(cv2.GaussianBlur(cover, (0, 0), 2), window.shape[1::-1], interpolation=cv2.INTER_AREA)
    paint = np.full_like(window, CRANE_COLOURS[rng.integers(len(CRANE_COLOURS))])
    window[:] = cv2.blendLinear(window, paint, 1 - cover, cover)


def _unlike(image: Image, colour: Floats, tolerance: float) -> NDArray[np.uint8]:
    return (np.abs(image - colour).max(axis=2) > tolerance).astype(np.uint8)


def _large_parts(mask: NDArray[np.bool_], pixels: int) -> NDArray[np.bool_]:
    _, parts, statistics, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=4)
    return mask & (statistics[:, cv2.CC_STAT_AREA] >= pixels)[parts]


def _at(mask: NDArray[np.bool_], points: NDArray[np.integer]) -> NDArray[np.bool_]:
    x, y = points.clip(0, np.subtract(mask.shape[::-1], 1)).T
    return mask[y, x]
