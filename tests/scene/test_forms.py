import pickle
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from affine import Affine
from pyproj import Geod
from scene import forms
from scene.forms import COLLARED, FORMS, GREY, RADIOMETRIC, SHIPS, TIME, TIMED, harbour, write
from scene.looking import spots, whole

from geoship.errors import GeoshipError
from geoship.scene import describe, survey


def assert_same_ships(scene, truth, colour=True):
    rgb = whole(scene).rgb
    found, expected = spots(rgb), truth.lonlat(SHIPS)
    assert len(found) == len(SHIPS)
    for lon, lat in expected:
        metres = Geod(ellps="WGS84").inv(*scene.to_lonlat(found).T, [lon] * 3, [lat] * 3)[2]
        assert min(metres) < 5
    np.testing.assert_allclose(scene.to_pixels(scene.to_lonlat(found)), found, atol=0.01)
    x, y = scene.to_pixels(expected).astype(int).T
    red, white, _ = rgb[y, x].astype(int)
    assert white.min() > 150
    assert not colour or red[0] > red[1] + 60 > red[2] + 60


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_ships_in_the_same_places(form, tmp_path, truth):
    scene = pickle.loads(pickle.dumps(describe(FORMS[form](tmp_path, truth))))
    assert_same_ships(scene, truth, colour=form not in GREY)
    assert scene.acquired == (TIME if form in TIMED else None)
    assert 6.9 < scene.gsd_m < 11


@pytest.mark.parametrize("form", [name for name in TIMED if name != "WorldView"] + ["declared scale"])
def test_known_units_give_the_same_pixels(form, tmp_path, truth):
    assert (
        np.abs(whole(describe(FORMS[form](tmp_path, truth))).rgb - truth.byte.transpose(1, 2, 0).astype(int)).max() <= 1
    )


@pytest.mark.parametrize("form", RADIOMETRIC)
@pytest.mark.parametrize("view", ["sea", "cloud", "nodata"])
def test_a_scene_that_is_nearly_all_one_thing(form, view, tmp_path):
    truth = harbour(land=False)
    planes = np.full((3, 700, 700), {"sea": 0.05, "cloud": 0.9, "nodata": np.nan}[view])
    planes[:, :220, :240] = truth.reflectance
    rgb = whole(describe(FORMS[form](tmp_path, replace(truth, reflectance=planes)))).rgb[:220, :240]
    np.testing.assert_allclose(spots(rgb), SHIPS, atol=0.1)
    assert rgb[:40].std(axis=(0, 1)).max() < 4


@pytest.mark.parametrize("form", [name for name in RADIOMETRIC if "8-bit" not in name])
def test_empty_sea_is_not_stretched_into_noise(form, tmp_path, truth):
    rgb = whole(describe(FORMS[form](tmp_path, replace(truth, reflectance=truth.reflectance[:, :50])))).rgb
    assert rgb.std(axis=(0, 1)).max() < 2
    assert 30 < rgb[..., 2].mean() < 60


def test_an_offset_that_a_mirror_has_applied_is_not_applied_again(tmp_path, truth):
    def declare(file):
        file.scales, file.offsets = [1e-4] * 3, [-0.1] * 3

    assert describe(write(tmp_path / "a.tif", truth.counts(), truth, edit=declare)).scaling.startswith("0 to 3000")


def test_a_desert_is_not_taken_for_an_offset(tmp_path, truth):
    desert = replace(truth, reflectance=truth.reflectance[:, 195:])
    assert describe(write(tmp_path / "a.tif", desert.counts(), truth)).scaling.startswith("0 to 3000")


@pytest.mark.parametrize("form", COLLARED)
def test_a_collar_is_not_valid_and_the_picture_is(form, tmp_path, truth):
    patch = whole(describe(FORMS[form](tmp_path, truth)))
    collar = np.isnan(forms.collared(truth).reflectance[0])
    assert patch.valid[collar].mean() < 0.002
    assert patch.valid[75:, 75:].all()
    assert not patch.rgb[~patch.valid].any()


@pytest.mark.parametrize("nodata", [None, 0, 255])
def test_white_ships_and_black_shadows_are_no_collar(nodata, tmp_path, truth):
    planes = forms.collared(truth).byte
    planes[:, 100:105, 100:130], planes[:, 120:123, 100:130] = 255, 0
    assert whole(describe(write(tmp_path / "a.tif", planes, truth, nodata=nodata))).valid[75:, 75:].all()


@pytest.mark.parametrize("white", ["cloud", "roof"])
def test_something_white_in_a_corner_is_no_collar(white, tmp_path, truth):
    reach = np.hypot(*np.indices((220, 240)))
    planes = np.maximum(truth.byte, np.clip(600 - 4 * reach, 0, 255) if white == "cloud" else (reach < 20) * 255)
    assert whole(describe(write(tmp_path / "a.tif", planes.astype("uint8"), truth))).valid is None


def test_a_scene_of_nodata_alone(tmp_path, truth):
    assert not whole(describe(write(tmp_path / "a.tif", truth.counts() * 0, truth, nodata=0))).valid.any()


@pytest.mark.parametrize(
    ("crs", "grid"),
    [
        ("EPSG:32660", Affine(10, 0, 713000, 0, -10, 5540000)),
        ("EPSG:4326", Affine(1.4e-4, 0, 179.985, 0, -9e-5, 50)),
        ("EPSG:3857", Affine(15.5, 0, 20036000, 0, -15.5, 6446000)),
    ],
)
@pytest.mark.parametrize("form", ["8-bit", "GCPs"])
def test_across_180_degrees(crs, grid, form, tmp_path, truth):
    truth = replace(truth, crs=crs, grid=grid @ Affine.translation(80 * (crs == "EPSG:32660"), 0))
    assert np.ptp((truth.lonlat([(0, 0), (240, 0)])[:, 0] + 180) % 360) > 359
    scene = describe(FORMS[form](tmp_path, truth))
    assert_same_ships(scene, truth)
    wrapped = truth.lonlat(SHIPS)
    wrapped[:, 0] = (wrapped[:, 0] + 180) % 360 - 180
    np.testing.assert_allclose(scene.to_pixels(wrapped), SHIPS, atol=0.01)


def test_web_mercator_pixels_are_measured_on_the_ground(tmp_path, truth):
    at_60_degrees = replace(truth, crs="EPSG:3857", grid=Affine(10, 0, 0, 0, -10, 8400838))
    assert describe(write(tmp_path / "a.tif", truth.byte, at_60_degrees)).gsd_m == pytest.approx(5, abs=0.02)


@pytest.mark.parametrize("crs", [None, "EPSG:4326"])
def test_no_georeferencing_needs_gsd_and_gives_pixel_coordinates(crs, tmp_path, truth):
    path = write(tmp_path / "a.tif", truth.byte, replace(truth, crs=crs))
    with pytest.raises(GeoshipError, match="--gsd"):
        describe(path)
    scene = describe(path, gsd=2)
    assert (scene.georeferenced, scene.gsd_m, scene.to_lonlat([[3, 4]]).tolist()) == (False, 2, [[3, 4]])


def test_the_products_time_comes_before_the_users(tmp_path, truth):
    given = datetime(2020, 1, 1, 12)
    assert describe(forms.landsat(tmp_path, truth), time=given).acquired == TIME
    edited = write(tmp_path / "a.tif", truth.byte, truth, tags={"TIFFTAG_DATETIME": "2012:12:07 04:45:41"})
    assert describe(edited).acquired is None
    assert describe(edited, time=given).acquired == given.replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (2, {}),
        (4, {}),
        (6, {}),
        (8, {}),
        (4, {"names": "b1 b2 b3 b4"}),
        (3, {"names": "nir red green"}),
        (3, {"names": "B8 B4 B3", "photometric": "RGB"}),
    ],
)
def test_doubtful_bands_are_asked_for(count, options, tmp_path, truth):
    path = write(tmp_path / "a.tif", spread := np.resize(truth.counts(), (count, 220, 240)), truth, **options)
    with pytest.raises(GeoshipError, match="--bands"):
        describe(path)
    assert np.abs(whole(describe(path, bands=(2, 2, 1))).rgb[..., 2] - spread[0] * 0.085).max() < 1


def test_a_renamed_planet_file_is_not_read_with_red_and_blue_swapped(tmp_path, truth):
    with pytest.raises(GeoshipError, match=r"look like blue.*3,2,1"):
        describe(forms.planet(tmp_path, truth).rename(tmp_path / "a.tif"))


@pytest.mark.parametrize("bands", [(1, 2), (0, 1, 2), (1, 2, 4)])
def test_bands_that_it_does_not_have(bands, tmp_path, truth):
    with pytest.raises(GeoshipError, match="from 1 to 3"):
        describe(write(tmp_path / "a.tif", truth.byte, truth), bands=bands)


def test_a_product_with_a_band_missing(tmp_path, truth):
    product = forms.safe(tmp_path, truth, "1C")
    next(product.rglob("*B03.jp2")).unlink()
    assert "TCI" not in describe(product).name
    assert_same_ships(describe(product), truth)
    next(product.rglob("*TCI.jp2")).unlink()
    with pytest.raises(GeoshipError, match="no file for B3"):
        describe(product)
    assert_same_ships(describe(product, bands=(4, 2, 2)), truth, colour=False)


SPECKLE = np.random.default_rng(0).gamma(4.4, 0.01, (1, 99, 99))
HILLS = 100 + 50 * np.sin(np.indices((1, 99, 99)).sum(axis=0) / 9)


@pytest.mark.parametrize(
    ("name", "planes", "what"),
    [
        ("a.tif", SPECKLE.astype("complex64"), "radar"),
        ("a.tif", SPECKLE.astype("float32"), "radar"),
        ("a.tif", (SPECKLE**0.5 * 500).astype("uint16"), "radar"),
        ("a.tif", 10 * np.log10(SPECKLE), "radar"),
        ("s1a-iw-grd-vv-20240501.tiff", HILLS.astype("uint8"), "radar"),
        ("a.tif", HILLS.astype("float32"), "elevation"),
        ("a.tif", HILLS.astype("int16"), "elevation"),
        ("coast_dem.tif", HILLS.astype("uint16"), "elevation"),
    ],
)
def test_what_is_not_a_photograph_is_named(name, planes, what, tmp_path, truth):
    with pytest.raises(GeoshipError, match=what):
        describe(write(tmp_path / name, planes, truth))


def test_coarse_pixels_can_be_surveyed_but_not_searched(tmp_path, truth):
    path = write(tmp_path / "a.tif", truth.byte, replace(truth, grid=truth.grid @ Affine.scale(10)))
    with pytest.raises(GeoshipError, match="100 m pixels are too coarse"):
        describe(path)
    assert len(spots(whole(survey(path)).rgb)) == 3
