import csv
import json
from dataclasses import replace
from datetime import timedelta

import geopandas
import numpy as np
import pytest
from affine import Affine
from pyproj import Geod
from results import FLEET, NOON, NORTH_SEA, save, ships_in, sql, write_scene

from geoship.ais import match
from geoship.output import read_layer

GEOD = Geod(ellps="WGS84")
KNOT = 1852 / 3600
STATUS = "SELECT coalesce(mmsi, ais_status) FROM ships ORDER BY fid"


def write_ais(path, rows):
    """From rows of (mmsi, seconds after noon, lon, lat, and optionally knots, course, heading, length, name)."""
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["MMSI", "BaseDateTime", "LON", "LAT", "SOG", "COG", "Heading", "Length", "VesselName"])
        for mmsi, seconds, *rest in rows:
            table.writerow([mmsi, f"{NOON + timedelta(seconds=float(seconds)):%FT%T}", *rest, *[""] * (7 - len(rest))])
    return path


def place(scene, x, y):
    return scene.to_lonlat(np.array([[x, y]], float))[0]


def statuses(path):
    return [status for (status,) in sql(path, STATUS)]


@pytest.fixture
def scene(tmp_path):
    return write_scene(tmp_path / "scene.tif")


@pytest.fixture
def path(tmp_path, scene):
    save(tmp_path / "ships.gpkg", scene)
    return tmp_path / "ships.gpkg"


@pytest.fixture
def ais(tmp_path, scene):
    """The first ship at anchor, the second under way, and a vessel that was not detected."""
    passing = place(scene, 100, 60)
    return write_ais(
        tmp_path / "ais.csv",
        [
            (244000001, -100, *place(scene, 41, 40), 0, 360, 511, 200, "ANNA"),
            (244000002, -200, *GEOD.fwd(*passing, 339, 200 * 12 * KNOT)[:2], 12, 159, 159, 120, "BERTHA"),
            (244000002, 300, *GEOD.fwd(*passing, 159, 300 * 12 * KNOT)[:2], 12, 159, 159, 120, "BERTHA"),
            (244000003, 30, *place(scene, 180, 20), 0, 0, 0, 20, "CARLA"),
            (244000004, 30, *place(scene, 500, 20), 0, 0, 0, 20, "OUTSIDE"),
            (992440001, 0, *place(scene, 60, 170), 0, 0, 0, "", "A BUOY"),
        ],
    )


def test_command_fills_the_columns_and_the_unseen_layer(run, path, ais):
    for _ in range(2):
        result = run("match", path, "--ais", ais, "--json")
        assert json.loads(result.out) == {"matched": 2, "no_ais": 2, "no_coverage": 0, "unseen": 1}
    ships = geopandas.read_file(path, layer="ships")
    assert ships.ais_status.tolist() == ["matched", "matched", "no_ais", "no_ais"]
    assert ships.vessel_name[:2].tolist() == ["ANNA", "BERTHA"]
    assert ships.ais_distance_m[:2].tolist() == pytest.approx([10, 0], abs=1)
    [unseen] = geopandas.read_file(path, layer="ais_unseen").itertuples()
    assert (unseen.mmsi, unseen.vessel_name, unseen.scene, unseen.ais_gap_s) == (244000003, "CARLA", "scene.tif", 30)


@pytest.mark.parametrize("seconds, x, status", [(0, 900, "no_ais"), (0, 2600, "no_coverage"), (4000, 9, "no_coverage")])
def test_no_ais_needs_coverage_there_and_then(tmp_path, path, scene, seconds, x, status):
    match(path, [write_ais(tmp_path / "ais.csv", [(244000001, seconds, *place(scene, x, 100), 0)])])
    assert statuses(path) == [status] * 4


def test_single_report_is_carried_forward_and_a_glitch_is_not_followed(tmp_path, path, scene):
    earlier = GEOD.fwd(*place(scene, 100, 60), 339, 240 * 14 * KNOT)[:2]
    rows = [(244000002, -240, *earlier, 14, 159), (244000001, -20, *place(scene, 40, 40), 0)]
    match(path, [write_ais(tmp_path / "ais.csv", [*rows, (244000001, 25, *place(scene, 1500, 40), 0)])])
    assert statuses(path) == [244000001, 244000002, "no_ais", "no_ais"]


def test_dark_tanker_is_not_its_pilot_boat(tmp_path, path, scene):
    matches = match(path, [write_ais(tmp_path / "ais.csv", [(244000009, 0, *place(scene, 161, 152), 0, 0, 511, 16)])])
    assert (matches.matched, matches.unseen) == (0, 1)


def test_file_of_another_day_leaves_earlier_matches(tmp_path, path, scene, ais, caplog):
    match(path, [ais])
    before = statuses(path)
    assert match(path, [write_ais(tmp_path / "next.csv", [(244000001, 86400, *place(scene, 9, 9))])]).unseen == 1
    assert statuses(path) == before
    assert "runs from 2024-03-06 12:00" in caplog.text


def test_analysts_work_is_respected(path, scene, ais):
    match(path, [ais])
    sql(path, "UPDATE ships SET review = 'not_ship' WHERE fid = 1")
    sql(path, "UPDATE ships SET mmsi = 244000002, ais_status = 'matched' WHERE fid = 3")
    drawn = ships_in(scene, [[180, 20, 3, 1, 0]])["geometry"]
    geopandas.GeoDataFrame(geometry=drawn, crs=4326).to_file(path, layer="ships", mode="a")
    match(path, [ais])
    assert statuses(path) == [None, "no_ais", 244000002, "no_ais", 244000003]
    assert sql(path, "SELECT mmsi FROM ais_unseen") == [(244000001,)]
    sql(path, "UPDATE ais_unseen SET vessel_name = 'under cloud'")
    match(path, [ais])
    save(path, scene, overwrite=True)
    assert sql(path, "SELECT vessel_name FROM ais_unseen") == [("under cloud",)]


def test_matching_does_not_count_as_an_edit(path, scene, ais):
    match(path, [ais])
    save(path, scene, FLEET[:1], overwrite=True)
    assert statuses(path) == [None]
    assert sql(path, "SELECT * FROM ais_unseen") == []


def test_granules_of_one_pass_share_their_vessels(tmp_path, path, ais):
    beside = write_scene(tmp_path / "b.tif", NORTH_SEA @ Affine.translation(10, 0), time=NOON + timedelta(seconds=4))
    save(path, beside, [[30, 45, 20, 4, 0.3]])
    matches = match(path, [ais])
    assert (matches.matched, matches.no_ais, matches.unseen) == (2, 3, 1)


def test_track_across_180(tmp_path):
    scene = write_scene(tmp_path / "scene.tif", Affine(10, 0, 704_900, 0, -10, 5_766_000), "EPSG:32660")
    save(tmp_path / "ships.gpkg", scene, [[*scene.to_pixels(np.array([[180, 51.99]]))[0], 20, 4, 0]])
    rows = [(244000001, -100, 179.99, 51.99), (244000001, 100, -179.99, 51.99)]
    rows += [(244000002, 0, -179.995, 51.995, 0), (244000003, 0, 179.995, 51.995, 0)]
    matches = match(tmp_path / "ships.gpkg", [write_ais(tmp_path / "ais.csv", rows)])
    assert (matches.matched, matches.unseen) == (1, 2)


def test_scene_without_a_time_names_the_option(run, tmp_path, scene, ais):
    save(path := tmp_path / "timeless.gpkg", replace(scene, acquired=None))
    before = path.read_bytes()
    result = run("match", path, "--ais", ais)
    assert (result.status, "--time" in result.err, path.read_bytes() == before) == (2, True, True)
    assert "2 matched" in run("match", path, "--ais", ais, "--time", "2024-03-05T13:00:00+01:00").err


def test_scene_with_no_ships_still_lists_its_vessels(tmp_path, scene, ais):
    save(tmp_path / "empty.gpkg", scene, [])
    assert match(tmp_path / "empty.gpkg", [ais]).unseen == 3


def anchorage(rng, scene):
    """A square of 10 km with 220 vessels at anchor, 40 bunkering alongside them and 60 weaving through.

    Yields each one's hull in pixels at noon, and its reports, which come from an antenna and are 2 to 10 minutes apart.
    """
    seconds = np.arange(-900, 901)
    berths = rng.permutation([complex(x, y) for x in range(300, 10_000, 520) for y in range(300, 10_000, 520)])
    tide, moored = rng.uniform(0, 2 * np.pi), []
    for number in range(320):
        length = rng.uniform(60, 330)
        if number < 220:
            way = np.exp(1j * (tide + rng.normal(0, 0.3) + 0.25 * np.sin(seconds / 200 + rng.uniform(0, 7))))
            track = berths[number] + rng.uniform(-90, 90) + 1j * rng.uniform(-90, 90) - way * (60 + length / 2)
            moored.append((track, way, length))
        elif number < 260:
            (track, way, host), length = moored[number - 220], rng.uniform(50, 100)
            track = track + way * (rng.uniform(-0.2, 0.2) * host + 1j * (host + length) / 12)
        else:
            way = np.exp(1j * (rng.uniform(0, 7) + np.cumsum(np.repeat(rng.normal(0, 0.0012, 10), 200)[:1801])))
            track = np.cumsum(way * KNOT * (rng.uniform(5, 15) + rng.normal(0, 1) * seconds / 900))
            track += complex(*rng.uniform(500, 9500, 2)) - track[900]
        antenna = track - way * length * rng.choice([0.38, 0.3, 0, -0.3], p=[0.5, 0.25, 0.15, 0.1])
        every = rng.integers(120, 601)
        told = length * rng.normal(1, 0.02) if rng.random() > 0.15 else ""
        reports = []
        for at in range(rng.integers(every), 1800, every):
            fix = (antenna[at] + complex(*rng.normal(0, 6, 2))) / 10
            velocity = antenna[at + 1] - antenna[at] + complex(*rng.normal(0, 0.05, 2))
            course, heading = (np.angle([velocity, way[at]], deg=True) + 90) % 360
            heading = heading if number % 4 else 511
            where = place(scene, fix.real, fix.imag)
            reports.append((244000000 + number, seconds[at], *where, abs(velocity) / KNOT, course, heading, told))
        # The detector errs by a pixel in place, a tenth in length and 4 degrees in axis; the scene is 15 m off.
        centre = (track[900] + 15 + complex(*rng.normal(0, 7, 2))) / 10
        angle = np.angle(way[900]) + rng.normal(0, 0.07)
        yield [centre.real, centre.imag, length / 10 * rng.normal(1, 0.1), length / 60, angle], reports


@pytest.mark.parametrize("seed", range(3))
def test_crowded_anchorage(tmp_path, scene, seed):
    rng, scene = np.random.default_rng(seed), replace(scene, width=1000, height=1000)
    hulls, truth, rows = [], [], []
    for hull, reports in anchorage(rng, scene):
        dark, missed = rng.random(2) < 0.1
        rows += [] if dark else reports
        if not missed:
            hulls.append(hull)
            truth.append(0 if dark else reports[0][0])
    save(tmp_path / "ships.gpkg", scene, hulls)
    match(tmp_path / "ships.gpkg", [write_ais(tmp_path / "ais.csv", rows)])
    found, truth = read_layer(tmp_path / "ships.gpkg").mmsi.fillna(0).to_numpy(int), np.array(truth)
    right = found == truth
    print(f"right {right[found > 0].sum()} of {(found > 0).sum()} matches, of {(truth > 0).sum()} carriers;")
    print(f"dark {right[truth == 0].sum()} of {(truth == 0).sum()}; falsely dark {(truth[found == 0] > 0).sum()}")
    assert right[found > 0].mean() >= 0.98
    assert right[truth > 0].mean() >= 0.97
    assert right[truth == 0].mean() >= 0.85
