import cv2
import numpy as np
import pytest
import torch

from geoship import looks
from geoship.heads import PIXEL_SPREAD, UNIT_PX
from geoship.hulls import Hulls
from geoship.networks import as_input
from geoship.training.looks import LOOKS_EACH, Candidates, cut, judge_looks
from geoship.training.objectives import Targets

IMAGE = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8), (0, 0), 1)
FOUND = Hulls.of([[60.3, 70.8, 30, 6, 0.7], [9, 120, 8, 3, 2.5]], score=0.5)
# Two pixels ahead of the crop's middle and one to its right, 24 x 6, and turned by 0.1.
ANSWER = [2 / looks.STRIDE, 1 / looks.STRIDE, np.log(24 / UNIT_PX[0]), 0, np.cos(0.2), np.sin(0.2), 3]


def as_candidates(hulls):
    fields = hulls.centres, hulls.angle, looks.pixel_size(hulls.length), np.ones(len(hulls))
    return Candidates(*(torch.tensor(field, dtype=torch.float32)[None] for field in fields))


def answering(crops):
    return np.tile(ANSWER, (len(crops), 1))


def test_training_sees_the_crops_that_detection_does():
    seen = []
    looks.look_again(IMAGE, FOUND, lambda crops: seen.append(crops) or answering(crops))
    trained_on = cut(as_input(torch.from_numpy(IMAGE[None])), as_candidates(FOUND)) * PIXEL_SPREAD
    assert trained_on.permute(0, 2, 3, 1).numpy() == pytest.approx(seen[0], abs=3)


def test_training_rewards_the_hull_that_detection_would_report():
    found = FOUND[np.zeros(LOOKS_EACH, int)]
    ship = looks.look_again(IMAGE, found[:1], answering)
    true = torch.tensor([[*ship.centres[0], *ship.length, *ship.beam, *ship.angle, 1, 0, 1]], dtype=torch.float32)

    def losses(ships):
        targets = Targets(torch.zeros(1, dtype=torch.long), ships, None, None)
        return judge_looks(torch.tensor(answering(found)), as_candidates(found), targets)

    assert max(losses(true)) < 0.06
    assert min(losses(true + torch.eye(8)[4] * 0.8)) > 0.5


def test_no_candidate_that_could_pass_is_denied_a_second_look():
    barely = Hulls.of([60, 70, 30, 6, 0], score=looks.first_score_needed(0.5, thorough=True))
    certain = looks.look_again(IMAGE, barely, lambda crops: answering(crops) + np.eye(7)[6] * 50)
    assert certain.score == pytest.approx([0.5])


@pytest.mark.parametrize("min_score", [0.3, 0.5, 0.9])
def test_the_shortcut_passes_over_more_but_never_a_candidate_that_is_at_the_threshold_already(min_score):
    assert (
        looks.first_score_needed(min_score, thorough=True)
        < looks.first_score_needed(min_score, thorough=False)
        < min_score
    )
