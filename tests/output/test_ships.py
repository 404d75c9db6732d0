import numpy as np
import pytest
import shapely
from affine import Affine
from pyproj import Geod, Transformer
from results import FLEET, NORTH_SEA, save, ships_in, write_scene

from geoship import flags
from geoship.hulls import Hulls
from geoship.output import footprint_of, read_layer

GEOD = Geod(ellps="WGS84")
GRIDS = {
    "UTM, far from its meridian": ("EPSG:32631", Affine(10, 0, 330_000, 0, -10, 7_700_000)),
    "degrees": ("EPSG:4326", Affine(1.8e-4, 0, 2, 0, -0.9e-4, 60)),
    "Web Mercator": ("EPSG:3857", Affine(20, 0, 250_000, 0, -20, 8_400_000)),
    "rotated": ("EPSG:32631", NORTH_SEA @ Affine.rotation(33)),
    "south-up": ("EPSG:32631", Affine(10, 0, 450_000, 0, 10, 6_100_000)),
    "feet": ("EPSG:2263", Affine(30, 0, 1_000_000, 0, -30, 100_000)),
    "polar": ("EPSG:3413", Affine(10, 0, 400_000, 0, -10, 300_000)),
    "across 180": ("EPSG:32660", Affine(10, 0, 704_900, 0, -10, 5_766_000)),
}


@pytest.mark.parametrize("grid", GRIDS)
def test_hulls_land_on_their_pixels_and_are_measured_on_the_ellipsoid(tmp_path, grid):
    crs, transform = GRIDS[grid]
    scene = write_scene(tmp_path / "scene.tif", transform, crs)
    assert (scene.width, scene.height) == (200, 200)
    save(tmp_path / "ships.gpkg", scene)
    ships = read_layer(tmp_path / "ships.gpkg")

    corners = shapely.get_coordinates(ships.to_crs(crs).geometry).reshape(-1, 5, 2)[:, :4]
    pixels = np.stack(~transform @ tuple(corners.transpose(2, 0, 1)), axis=-1)
    assert np.abs(pixels - Hulls.of(FLEET).corners()).max() < 0.01

    to_lonlat = Transformer.from_crs(crs, 4326, always_xy=True).transform
    for (x, y, length, beam, angle), ship in zip(FLEET, ships.itertuples(), strict=True):
        centre, along = complex(x, y), np.exp(1j * angle) / 2
        points = centre + along * np.array([0, -length, length, -1j * beam, 1j * beam])
        middle, stern, bow, port, starboard = zip(*to_lonlat(*(transform @ (points.real, points.imag))), strict=True)
        assert (ship.lon, ship.lat) == pytest.approx(middle, abs=1e-7)
        assert ship.length_m == pytest.approx(GEOD.inv(*stern, *bow)[2], abs=0.02)
        assert ship.beam_m == pytest.approx(GEOD.inv(*port, *starboard)[2], abs=0.02)
        assert 0 <= ship.axis_deg < 180
        assert abs((ship.axis_deg - GEOD.inv(*middle, *bow)[0] + 90) % 180 - 90) < 0.06


def test_ship_and_footprint_stay_small_across_180(tmp_path):
    scene = write_scene(tmp_path / "scene.tif", *GRIDS["across 180"][::-1])
    x, y = scene.to_pixels(np.array([[180, 51.99]]))[0]
    hull = ships_in(scene, [[x, y, 30, 5, 0]])["geometry"][0]
    footprint = footprint_of(scene, shapely.box(0, 0, 200, 200))
    for shape, widest in (hull, 0.005), (footprint, 0.04):
        west, _, east, _ = shape.bounds
        assert east - west < widest
        assert max(-west, east) > 180


def test_footprint_keeps_holes_and_islands(tmp_path):
    scene = write_scene(tmp_path / "scene.tif")
    searched = shapely.box(0, 0, 200, 200) - shapely.box(50, 50, 150, 150) | shapely.box(90, 90, 110, 110)
    footprint = footprint_of(scene, searched)
    assert abs(GEOD.geometry_area_perimeter(shapely.orient_polygons(footprint))[0]) == pytest.approx(3.04e6, rel=0.002)
    assert footprint_of(scene, shapely.Polygon()).is_empty


def test_footprint_around_the_pole_reaches_it(tmp_path):
    scene = write_scene(tmp_path / "scene.tif", Affine(10, 0, -700, 0, -10, 1200), "EPSG:3413")
    west, south, east, north = footprint_of(scene, shapely.box(0, 0, 200, 200)).bounds
    assert (east - west, north) == pytest.approx((360, 90))
    assert south > 89.9


def test_upright_box_has_its_longer_side_and_no_axis(tmp_path):
    ships = ships_in(write_scene(tmp_path / "scene.tif"), [[50, 50, 4, 12, np.nan]])
    assert ships["length_m"][0] == pytest.approx(120, abs=0.1)
    assert np.isnan([ships["beam_m"][0], ships["axis_deg"][0]]).all()


def test_ids_are_unique_and_do_not_depend_on_other_ships(tmp_path):
    scene = write_scene(tmp_path / "scene.tif")
    ids = ships_in(scene, [*FLEET, [40, 40, 20, 4, 1.9]])["ship_id"].tolist()
    assert len(set(ids)) == 5
    assert ships_in(scene, FLEET[2:])["ship_id"].tolist() == ids[2:4]
    assert not set(ids) & set(ships_in(write_scene(tmp_path / "other.tif", seed=1))["ship_id"])


def test_checks_that_cannot_be_made_are_null_and_named(tmp_path, monkeypatch):
    monkeypatch.setattr(flags, "find_spec", lambda name: None)
    ships = ships_in(write_scene(tmp_path / "scene.tif"))
    assert set(ships["inland"]) == set(ships["in_cloud"]) == {None}
    assert flags.unchecked(ships) == ["in_cloud (no cloud mask)", "inland (needs geoship's [shoreline] extra)"]


def test_inland_spares_the_shore_and_is_kept_for_the_next_run(tmp_path, monkeypatch):
    pytest.importorskip("roaring_landmask")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    places = {
        "Madrid": (-3.70, 40.42, True),
        "Chukotka, at 180": (179.9999, 67.5, True),
        "the inner docks of Gdynia": (18.510, 54.533, False),
        "the Atlantic": (-30, 40, False),
    }
    *lonlat, expected = np.array(list(places.values())).T
    for _ in "from the mask", "from the cache":
        flags._inland_square.cache_clear()
        assert flags.inland(np.column_stack(lonlat)).tolist() == expected.tolist()
        monkeypatch.setattr(flags, "_land_mask", None)
