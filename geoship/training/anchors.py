"""Anchors from the user's own labels."""

import numpy as np

from geoship.hulls import Floats


def fit_anchors(sizes: Floats, count: int) -> tuple[tuple[float, float], ...]:
    """k-means on the logarithms of (width, height), since a box is judged by ratios. Smallest first."""
    points = np.log(sizes.clip(2))
    by_area = points[np.argsort(points.sum(axis=1))]
    centres = by_area[((np.arange(count) + 0.5) * len(points) / count).astype(int)]
    for _ in range(50):
        nearest = np.square(points[:, None] - centres).sum(axis=2).argmin(axis=1)
        for cluster in np.unique(nearest):
            centres[cluster] = points[nearest == cluster].mean(axis=0)
    return tuple((w, h) for w, h in np.exp(centres[np.argsort(centres.sum(axis=1))]).round(1).tolist())
