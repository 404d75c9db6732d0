import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labelled import speckle

import geoship
from geoship.fog import BETAS, LIGHTS, Fog, draw_fog


@pytest.mark.parametrize("bands", [(), (1,), (3,), (5,)])
def test_pixels_equal_the_formula_worked_by_hand(bands):
    fogged = Fog(0.1, 0.8, ((0, 0), (0, 1000))).apply(np.full((301, 1001, *bands), 50, np.uint8))
    assert np.all(fogged[0, 0] == 176)  # C = 17, t = 0.18268: 50 t + 204 (1 - t) = 175.9
    assert np.all(fogged[60, 80] == 162)  # 100 px away, C = 13, t = 0.27253: 162.0
    assert np.all(fogged[60, 920] == 162)  # The nearer centre counts.
    assert np.all(fogged[300, 400] == 50)  # Past 425 px C would be negative.


def test_floats_follow_the_formula_and_are_untouched_out_of_reach():
    clear = speckle(3, 500, 2, top=2, dtype=np.float32)
    fogged = Fog(0.04, 0.9, ((0, 0),)).apply(clear, white=3)
    t = math.exp(-0.04 * (17 - 0.04 * 200))
    assert fogged[0, 200] == pytest.approx(clear[0, 200] * t + 2.7 * (1 - t))
    assert np.array_equal(fogged[:, 425:], clear[:, 425:])


@given(st.integers(0, 800), st.integers(0, 1100), st.integers(1, 300), st.sampled_from(["u1", "u2", "f4"]))
def test_a_window_fogged_alone_equals_that_window_of_the_whole(top, left, side, dtype):
    clear = np.full((801, 1101, 3), [3, 77, 250], dtype)
    fog, window = draw_fog(801, 1101, np.random.default_rng(side)), np.s_[top : top + side, left : left + side]
    assert np.array_equal(fog.apply(clear[window], origin=(top, left)), fog.apply(clear)[window])


def test_centres_are_middles_of_clipped_regions_and_there_is_always_one():
    fogs = [draw_fog(416, 200, np.random.default_rng(seed)) for seed in range(200)]
    assert {fog.centres for fog in fogs} == {((128, 100),), ((336, 100),), ((128, 100), (336, 100))}
    assert ({fog.beta for fog in fogs}, {fog.light for fog in fogs}) == (set(BETAS), set(LIGHTS))


def test_three_regions_in_ten_are_centres_whatever_is_fixed():
    free, fixed = (draw_fog(25600, 25600, np.random.default_rng(0), beta=beta) for beta in (None, 0.5))
    assert len(free.centres) == pytest.approx(3000, abs=150)
    assert fixed == Fog(0.5, free.light, free.centres)


def test_fogify_is_seeded_and_leaves_its_input():
    clear = speckle(300, 300, 3)
    first, again, other = (geoship.fogify(clear, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert np.array_equal(clear, speckle(300, 300, 3))


@pytest.mark.parametrize("dtype", ["u2", "i2", "f4", "f8"])
def test_white_is_a_percentile_of_valid_pixels(dtype):
    clear = np.full((100, 100), 100, dtype)
    clear[:10], clear[10:12], clear[12, 0] = 30000, 2000, 9000
    fogged = geoship.fogify(clear, beta=50, light=0.8, nodata=30000)
    assert fogged.dtype == dtype
    assert fogged[10:] == pytest.approx(1600)
    assert (fogged[:10] == 30000).all()


def test_alpha_masks_and_nan_stay():
    rgba = speckle(20, 20, 4)
    rgba[:5, :, 3] = 0
    fogged = geoship.fogify(rgba, beta=0.1)
    assert np.array_equal(fogged[..., 3], rgba[..., 3])
    assert np.array_equal(fogged[:5], rgba[:5])
    assert (fogged[5:, :, :3] > rgba[5:, :, :3]).all()
    fogged = geoship.fogify(np.ma.masked_equal([[np.nan, np.inf, -9.0, 0.0]], -9), beta=50, light=1, white=1)
    assert np.array_equal(fogged.data, [[np.nan, np.inf, -9, 1]], equal_nan=True)
    assert fogged.mask.tolist() == [[False, False, True, False]]


def test_fog_makes_no_nodata_and_dark_water_is_data():
    assert geoship.fogify(np.array([[[9, 9, 9]]], np.uint8), beta=50, light=1, nodata=255).tolist() == [[[254] * 3]]
    water = np.array([[[0, 9, 9], [0, 0, 0]]], np.uint8)
    assert geoship.fogify(water, beta=50, light=0.8, nodata=0).tolist() == [[[204] * 3, [0] * 3]]


@pytest.mark.parametrize(
    ("shape", "options", "words"),
    [
        ((3, 64, 64), {}, "bands first"),
        ((64,), {}, "rows x columns"),
        ((8, 8), {"beta": math.nan}, "beta"),
        ((8, 8), {"light": 200}, "fraction of white"),
    ],
)
def test_bad_arguments_are_named(shape, options, words):
    with pytest.raises(geoship.GeoshipError, match=words):
        geoship.fogify(np.zeros(shape), **options)
