import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from geoship.hulls import Hulls
from geoship.merge import merge, shared_area

seeds = st.integers(0, 10**6)


def scatter(seed, count, side):
    rng = np.random.default_rng(seed)
    boxes = rng.uniform((0, 0, 12, 3, 0), (side, side, 40, 10, np.pi), (count, 5))
    return Hulls.of(boxes, rng.random(count))


@given(seeds, st.booleans())
def test_shared_area_is_exact(seed, on_a_grid):
    first, second = scatter(seed, 50, 25), scatter(seed + 1, 50, 25)
    if on_a_grid:  # so that edges coincide
        first, second = (Hulls.from_envelopes(each.envelopes() // 4 * 4) for each in (first, second))
    expected = shapely.area(shapely.intersection(*(shapely.polygons(h.corners()) for h in (first, second))))
    assert shared_area(first, second) == pytest.approx(expected, abs=1e-4)


@given(seeds)
def test_the_order_of_candidates_does_not_matter_and_merging_again_changes_nothing(seed):
    hulls = scatter(seed, 200, 120)
    merged = merge(hulls)
    assert 10 < len(merged) < 200
    assert np.array_equal(merge(hulls[::-1]).x, merged.x)
    assert np.array_equal(merge(merged).x, merged.x)


def test_diagonal_ships_moored_side_by_side_stay_apart():
    step = 6 / np.sqrt(2)
    assert len(merge(Hulls.of([[50 + i * step, 50 - i * step, 60, 6, np.pi / 4] for i in range(4)]))) == 4


def test_the_better_of_two_views_is_kept():
    merged = merge(Hulls.of([[50, 50, 30, 5, 1.0], [51, 50.5, 28, 5, 1.05]], [0.6, 0.8]))
    assert merged.score.tolist() == [0.8]


def test_a_dropped_hull_drops_no_other():
    chain = Hulls.of([[x, 0, 20, 6, 0] for x in (0, 8, 16)], [0.9, 0.8, 0.7])
    assert merge(chain).x.tolist() == [0, 16]


def test_a_hatch_is_not_a_second_ship():
    assert merge(Hulls.of([[0, 0, 200, 30, 0], [60, 2, 20, 10, 0]], [0.9, 0.6])).length.tolist() == [200]
