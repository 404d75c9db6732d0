"""Score the averaged network on held-out chips, to choose a checkpoint and a threshold."""

from collections.abc import Sequence

from geoship.backends import Detector, detect_image
from geoship.datasets import Sample, read_image
from geoship.evaluation.chips import ChipScores, score_chips

MOST_IMAGES = 300
MIN_SCORE = 0.05
"""Far above what `evaluate` takes, which is slower and adds a little to AP."""


def held_out(sets: Sequence[Sequence[Sample]]) -> list[Sample]:
    """An even spread of each set's images, few enough that validating stays a small part of a run."""
    sets = [samples for samples in sets if samples]
    return [sample for samples in sets for sample in samples[:: -(-len(samples) * len(sets) // MOST_IMAGES)]]


def validate(detector: Detector, samples: Sequence[Sample]) -> ChipScores | None:
    if not any(len(sample.hulls) for sample in samples):
        return None
    found = [detect_image(detector, read_image(sample.path), MIN_SCORE) for sample in samples]
    return score_chips(samples, found, detector.card.classes)
