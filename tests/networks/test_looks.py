import cv2
import numpy as np
import pytest
import torch

from geoship import looks
from geoship.heads import PIXEL_SPREAD, UNIT_PX
from geoship.hulls import Hulls
from geoship.networks import as_input
from geoship.training.looks import Candidates, cut, judge_looks, propose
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
    found = FOUND[np.zeros(20, int)]
    ship = looks.look_again(IMAGE, found[:1], answering)
    true = torch.tensor([[*ship.centres[0], *ship.length, *ship.beam, *ship.angle, 1, 0, 1]], dtype=torch.float32)

    def losses(ships):
        targets = Targets(torch.zeros(1, dtype=torch.long), ships, None, None)
        return judge_looks(torch.tensor(answering(found)), as_candidates(found), targets)

    assert max(losses(true)) < 0.06
    assert min(losses(true + torch.eye(8)[4] * 0.8)) > 0.5


def test_faint_cells_do_not_crowd_ships_out_of_the_second_looks_lessons():
    cells = torch.zeros(20, 80, 80, 7)
    cells[..., 2] = -2
    cells[..., 6] = torch.randn(20, 80, 80, generator=torch.Generator().manual_seed(0)) * 0.3 - 3.5
    cells[:, 10::20, 10::20, 6] = 0
    targets = Targets(None, None, torch.zeros(20, 80, 80), torch.ones(20, 80, 80))
    centres = propose(cells, targets, 4, 16, torch.Generator().manual_seed(0)).centre
    assert ((centres % 80 - 42).abs() < 2).all(2).float().mean() > 0.95


def test_no_candidate_that_could_pass_is_denied_a_second_look():
    barely = Hulls.of([60, 70, 30, 6, 0], score=looks.first_score_needed(0.5, thorough=True))
    certain = looks.judge(IMAGE, barely, lambda crops: answering(crops) + np.eye(7)[6] * 50, 0.5)
    assert certain.score == pytest.approx([0.5])


def measuring(crops):
    """A perfect second look at one white ship."""
    outlines = (cv2.findNonZero(np.uint8(crop[..., 0] > 127)) + 0.5 for crop in crops)
    seen = Hulls.from_outlines(outlines).moved(-looks.COLUMNS / 2, -looks.ROWS / 2)
    sizes = np.log((np.column_stack([seen.length, seen.beam]) + 0.5) / UNIT_PX)
    return np.column_stack(
        [seen.centres / looks.STRIDE, sizes, np.cos(2 * seen.angle), np.sin(2 * seen.angle), seen.score]
    )


@pytest.mark.parametrize("angle", [0.03, 0.7, 3.1])
def test_every_way_of_looking_and_their_mean_give_the_same_hull(angle):
    ship, image = Hulls.of([64, 60, 39, 9, angle]), np.zeros((128, 128, 3), np.uint8)
    cv2.fillConvexPoly(image, ((ship.corners()[0] - 0.5) * 16).astype(np.int32), (255,) * 3, shift=4)  # 1 px larger
    rough = Hulls.of([67, 58, 34, 8, angle + 0.2])
    for seen in [
        *(looks.look_again(image, rough, measuring, way) for way in looks.WAYS),
        looks.judge(image, rough, measuring, 0.8),
    ]:
        assert [*seen.centres[0], *seen.length, *seen.beam] == pytest.approx([64, 60, 40, 10], abs=1.6)
        assert np.sin(seen.angle - angle) == pytest.approx([0], abs=0.04)


@pytest.mark.parametrize(("score", "shift", "times"), [(0.3, 2, 1), (0.45, 0, 3), (0.9, 0, 1), (0.9, 2, 3)])
def test_only_a_doubtful_or_moving_ship_is_looked_at_again(score, shift, times):
    ship, looked = Hulls.of([64, 60, 24, 6, 0], score), []
    answer = [shift, 0, np.log(24 / looks.pixel_size(24) / UNIT_PX[0]), 0, 1, 0, np.log(score / (1 - score))]
    judged = looks.judge(IMAGE, ship, lambda crops: looked.append(crops) or np.array([answer]), 0.5)
    assert len(looked) == times and judged.score == pytest.approx([score])


@pytest.mark.parametrize("min_score", [0.3, 0.5, 0.9])
def test_the_shortcut_passes_over_more_but_never_a_candidate_that_is_at_the_threshold_already(min_score):
    assert (
        looks.first_score_needed(min_score, thorough=True)
        < looks.first_score_needed(min_score, thorough=False)
        < min_score
    )
