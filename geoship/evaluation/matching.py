"""Pair detections with labels one to one, and count the result."""

import math

import numpy as np
from numpy.typing import NDArray

from geoship.hulls import Floats

Indices = NDArray[np.intp]
UNMATCHED = -1


def pair_off(scores: Floats, detections: Indices, labels: Indices, cost: Floats) -> Indices:
    """Each detection's label, of the candidate pairs given. Best score first, each takes its cheapest free label."""
    partners = np.full(len(scores), UNMATCHED)
    taken = set()
    order = np.lexsort((cost, detections, -scores[detections]))
    for detection, label in zip(detections[order].tolist(), labels[order].tolist(), strict=True):
        if partners[detection] == UNMATCHED and label not in taken:
            partners[detection] = label
            taken.add(label)
    return partners


def rates(found: int, false_alarms: int, missed: int) -> tuple[float, float, float]:
    """Precision, recall and F1, each NaN where there is nothing to divide by."""
    wholes = (found + false_alarms, found + missed, found + (false_alarms + missed) / 2)
    precision, recall, f1 = (float(found / whole) if whole else math.nan for whole in wholes)
    return precision, recall, f1
