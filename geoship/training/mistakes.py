"""Search whole training pictures as `detect` would, to find the places that a network has yet to learn."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import shapely

from geoship.backends import Detector, detect_image
from geoship.datasets.threads import in_threads
from geoship.hulls import Floats, Hulls
from geoship.looks import DOUBT
from geoship.training.pictures import Picture, Pictures
from geoship.training.recipe import Source
from geoship.training.samples import Spot

FITTING_IOU, TOUCHING_IOU = 0.5, 0.05
COARSEST_ZOOM = 1 / 8


def find_mistakes(detector: Detector, pictures: Pictures) -> dict[int, list[Spot]]:
    """For each source, its false alarms and the ships that were missed or misplaced. A near thing counts as either."""
    card = detector.card

    def review(job: tuple[int, int]) -> list[Spot]:
        source, picture = pictures.sources[job[0]], pictures.of_source[job[0]][job[1]]
        found = detect_image(detector, pictures.pixels(picture, 1), max(card.min_score - DOUBT, DOUBT / 2))
        wrong = Hulls.join(_wrong(found, picture, source, card.min_score + DOUBT))
        zooms = 0.5 ** np.ceil(np.log2(wrong.longest.clip(card.longest_px) / card.longest_px))
        rows = np.column_stack([wrong.centres, card.chip_scale * zooms, wrong.longest])[zooms >= COARSEST_ZOOM]
        return [Spot(*job, *row) for row in rows.tolist()]

    return {
        number: list(chain(*in_threads(review, [(number, index) for index in range(len(each))], "reviewing")))
        for number, each in enumerate(pictures.of_source)
        if not pictures.sources[number].pasted_copies
    }


def _wrong(found: Hulls, picture: Picture, source: Source, sure_score: float) -> Iterator[Hulls]:
    ships = picture.ships[picture.inside]
    yield ships[_best_iou(ships, found[found.score >= sure_score]) <= FITTING_IOU * source.exactness]
    if source.complete:
        unknown = _best_iou(found, Hulls.join([picture.ships, picture.doubtful])) < TOUCHING_IOU
        yield found[unknown & (found.longest >= source.labelled_from_px)]


def _best_iou(hulls: Hulls, others: Hulls) -> Floats:
    """Of each hull's envelope, with any of the others'."""
    own, other = (shapely.box(*each.envelopes().T) for each in (hulls, others))
    i, j = shapely.STRtree(other).query(own)
    shared, best = shapely.area(shapely.intersection(own[i], other[j])), np.zeros(len(hulls))
    np.maximum.at(best, i, shared / (shapely.area(own[i]) + shapely.area(other[j]) - shared).clip(1e-9))
    return best
