import numpy as np
import pytest
from detection.blobs import BlobDetector, sea
from msgspec.structs import replace

from geoship.backends import View, search
from geoship.hulls import Hulls
from geoship.merge import merge
from geoship.models import load_model
from geoship.passes import plan_passes
from geoship.tiling import Box

MARINA = [(x, y, x + 3, y + 10) for x in range(2, 230, 5) for y in (70, 86, 102)]
LONE_SHIPS = [(30, 180, 40, 183), (100, 120, 140, 127)]


class ShortSighted(BlobDetector):
    """It tells boats apart only when their centres are 10 px from each other, and else sees every other one."""

    card = replace(load_model().card, crowd_px=16, min_score=0.5)

    def _detect(self, tile, min_score):
        hulls = super()._detect(tile, min_score)
        return hulls[(hulls.length > 12) | (hulls.angle == 0) | (hulls.x % 10 < 5)]


def view_of(ships, **wanted):
    return View(np.ascontiguousarray(sea(233, 200, ships).transpose(1, 2, 0)), **wanted)


def test_each_boat_of_a_marina_is_found_once_and_in_its_place():
    detector, view = ShortSighted(), view_of(MARINA + LONE_SHIPS)
    assert len(detector([view], 0.5)[0]) < 0.6 * len(MARINA)
    found, true = merge(search(detector, [view], 0.5)[0]), Hulls.from_envelopes(MARINA + LONE_SHIPS)
    assert len(found) == len(true)
    assert np.abs(true.envelopes()[:, None] - found.envelopes()).max(axis=2).min(axis=1) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(("ships", "marinas"), [(MARINA[::25], True), (MARINA, False)])
def test_scattered_boats_and_coarse_passes_are_searched_once(ships, marinas):
    detector = ShortSighted()
    search(detector, [view_of(ships, marinas=marinas)], 0.5)
    assert len(detector.calls) == 1


def test_a_higher_threshold_only_takes_ships_away():
    low, high = (search(ShortSighted(), [view_of(MARINA + LONE_SHIPS)], score)[0] for score in (0.3, 0.53))
    assert 0 < len(high) < len(low)
    np.testing.assert_array_equal(high.centres, low[low.score >= 0.53].centres)


def test_a_view_wants_what_a_second_look_could_bring_into_its_core_and_its_lengths():
    candidates = Hulls.of([[x, 50, length, 5, 0] for x, length in [(50, 30), (110, 30), (125, 30), (50, 20), (50, 10)]])
    assert view_of([], core=Box(0, 0, 100, 100), shortest_px=28).may_want(candidates).tolist() == [1, 1, 0, 1, 0]


@pytest.mark.parametrize(("gsd", "shrinks"), [(0.1, [2]), (0.5, [1]), (3, [1]), (None, [1]), (10, []), (30, [])])
def test_only_the_finest_pass_over_pixels_that_show_berths_looks_for_marinas(gsd, shrinks):
    assert [each.shrink for each in plan_passes(load_model().card, 4000, 4000, gsd) if each.marinas] == shrinks
