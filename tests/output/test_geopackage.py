import struct
from dataclasses import replace
from datetime import timedelta
from itertools import permutations

import geopandas
import pyogrio
import pytest
import shapely
from affine import Affine
from results import FLEET, NOON, NORTH_SEA, add, save, ships_in, sql, write_scene

from geoship.errors import GeoshipError
from geoship.output import SceneRecord, open_output, read_layer

COLUMNS = (
    "ship_id scene label score lon lat length_m beam_m axis_deg acquired at_edge in_cloud inland review note"
    " ais_status mmsi vessel_name ais_distance_m"
)
AGAIN = {"settings": '{"min_score": 0.2}', "overwrite": True, "score": 0.5}


@pytest.fixture
def scene(tmp_path):
    return write_scene(tmp_path / "scenes" / "a.tif")


@pytest.fixture
def path(tmp_path, scene):
    save(tmp_path / "ships.gpkg", scene)
    return tmp_path / "ships.gpkg"


def test_gdal_reads_what_was_written(path, scene):
    assert sorted(pyogrio.list_layers(path)[:, 0]) == ["layer_styles", "scenes", "ships"]
    ships, expected = geopandas.read_file(path, layer="ships"), ships_in(scene)
    assert ships.crs == "EPSG:4326"
    assert list(ships.columns) == [*COLUMNS.split(), "geometry"]
    assert shapely.equals_exact(ships.geometry, expected["geometry"], 0).all()
    assert set(ships.acquired) == {NOON}
    assert tuple(pyogrio.read_info(path, layer="ships")["total_bounds"]) == tuple(ships.total_bounds)
    assert len(geopandas.read_file(path, layer="ships", bbox=ships.geometry[2].bounds)) == 1
    [row] = geopandas.read_file(path, layer="scenes").itertuples()
    assert (row.scene, row.status, row.ship_count) == ("a.tif", "done", 4)
    assert row.geometry.contains(ships.union_all())
    assert sorted(file.name for file in path.parent.iterdir()) == ["scenes", "ships.gpkg"]


def test_file_follows_the_specification(path):
    header = path.read_bytes()[:100]
    assert (header[68:72], int.from_bytes(header[60:64]), header[18:20]) == (b"GPKG", 10300, b"\1\1")
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]
    assert sql(path, "PRAGMA foreign_key_check") == []
    assert sql(path, "SELECT srs_id FROM gpkg_spatial_ref_sys") == [(-1,), (0,), (4326,)]
    assert sql(path, "SELECT version FROM geoship_format") == [(1,)]
    [(blob,)] = sql(path, "SELECT geom FROM ships LIMIT 1")
    west, south, east, north = shapely.from_wkb(blob[40:]).bounds
    assert struct.unpack("<2sBBi4d", blob[:40]) == (b"GP", 0, 3, 4326, west, east, south, north)


def test_no_ships_is_a_layer_with_the_full_schema(tmp_path, scene):
    save(tmp_path / "none.gpkg", scene, [])
    info = pyogrio.read_info(tmp_path / "none.gpkg", layer="ships")
    assert (info["features"], info["geometry_type"], list(info["fields"])) == (0, "Polygon", COLUMNS.split())


def test_scene_is_known_by_its_pixels_and_other_settings_need_overwrite(path, tmp_path):
    moved = write_scene(tmp_path / "moved.tif")
    assert save(path, moved) is None
    with pytest.raises(GeoshipError, match=r"a\.tif with other settings: min_score.*--overwrite"):
        save(path, moved, settings=AGAIN["settings"])
    assert save(path, moved, FLEET[:2], **AGAIN) == 2
    assert sql(path, "SELECT scene, score FROM ships") == [("a.tif", 0.5)] * 2
    assert sql(path, "SELECT scene, ship_count FROM scenes") == [("a.tif", 2)]


def test_scenes_of_one_name_get_lasting_names_of_their_own(tmp_path):
    scenes = [write_scene(tmp_path / str(seed) / "TCI.tif", seed=seed, time=None) for seed in range(3)]
    with open_output(tmp_path / "ships.gpkg") as output:
        names = [output.name_for(scene) for scene in scenes]
        add(output, scenes[1])
    with open_output(tmp_path / "ships.gpkg") as output:
        assert [output.name_for(scene) for scene in scenes] == names
    assert names[0] == "TCI.tif"
    assert len(set(names)) == 3


def test_failed_and_partial_scenes_are_replaced_once_mended(tmp_path, scene):
    path = tmp_path / "ships.gpkg"
    failed = SceneRecord(name=scene.name, source=scene.source, status="failed", error="cut short")
    for _ in range(2):
        with open_output(path) as output:
            output.commit(replace(failed, name=output.name_for(failed)))
    assert sql(path, "SELECT scene, error, geom FROM scenes") == [("a.tif", "cut short", None)]
    save(path, scene, FLEET[:1], status="partial")
    mended = write_scene(tmp_path / "scenes" / "a.tif", seed=1)
    assert save(path, mended) == 4
    with open_output(path, overwrite=True) as output:
        output.commit(SceneRecord.of(mended, status="failed", error="out of reach"))
        output.commit(replace(failed, name=output.name_for(failed)))
    assert sql(path, "SELECT scene, status, ship_count FROM scenes") == [("a.tif", "done", 4)]
    assert len(read_layer(path)) == 4


@pytest.mark.parametrize(
    "edit",
    [
        "review = 'not_ship'",
        "note = 'ask the port'",
        "length_m = 123",
        "label = 'tanker'",
        "mmsi = 244000001",
        "owner = 'Ada'",
        "scene = 'mine'",
        "scene = NULL",
    ],
)
def test_edited_row_stays_whole_with_nothing_on_top(path, scene, edit):
    sql(path, "ALTER TABLE ships ADD COLUMN owner TEXT")
    sql(path, "ALTER TABLE ships ADD COLUMN priority INTEGER DEFAULT 3")
    sql(path, f"UPDATE ships SET {edit} WHERE fid = 2")
    before = sql(path, "SELECT * FROM ships WHERE fid = 2")
    assert save(path, scene, [[x + 1, *rest] for x, *rest in FLEET], **AGAIN) == 3
    assert sql(path, "SELECT * FROM ships WHERE fid < 5") == before


def test_layer_written_anew_by_gdal_keeps_its_edits_and_spatial_index(path, scene):
    ships = geopandas.read_file(path, layer="ships").drop(columns="note")
    ships.loc[0, "geometry"] = ships.geometry[:1].translate(0.003, 0)[0]
    ships[::-1].to_file(path, layer="ships", GEOMETRY_NAME="the shape", FID="id")
    assert save(path, scene, **AGAIN) == 3
    after = geopandas.read_file(path, layer="ships", bbox=(0, 50, 5, 60))
    assert sorted(after.score) == [0.5, 0.5, 0.5, 0.8]
    assert after.geometry[after.score == 0.8].item() == ships.geometry[0]
    assert sql(path, 'SELECT count(*) FROM "rtree_ships_the shape"') == [(4,)]


def test_drawn_rows_hold_their_place_but_not_the_next_berth(path, scene):
    drawn = ships_in(scene, [[120, 120, 20, 4, 0]])["geometry"][0]
    bow_tie = shapely.Polygon(shapely.get_coordinates(ships_in(scene, [[20, 120, 20, 4, 0]])["geometry"])[[0, 2, 1, 3]])
    geopandas.GeoDataFrame(geometry=[drawn, bow_tie, None], crs=4326).to_file(path, layer="ships", mode="a")
    assert save(path, scene, [[121, 120, 18, 4, 0], [120, 124, 20, 4, 0], [20, 120, 20, 4, 0]], **AGAIN) == 1
    assert sql(path, "SELECT count(*) FROM ships WHERE scene IS NULL") == [(3,)]


def test_analysts_layers_and_scene_columns_survive(tmp_path, scene):
    path = tmp_path / "project.gpkg"
    geopandas.GeoDataFrame({"name": ["buoy"]}, geometry=[shapely.Point(1, 2)], crs=3857).to_file(path, layer="mine")
    save(path, scene)
    sql(path, 'ALTER TABLE scenes ADD COLUMN "case no" TEXT')
    sql(path, "UPDATE scenes SET \"case no\" = '17'")
    save(path, scene, **AGAIN)
    assert geopandas.read_file(path, layer="mine").name.tolist() == ["buoy"]
    assert sql(path, 'SELECT "case no", settings FROM scenes') == [("17", AGAIN["settings"])]


@pytest.mark.parametrize("seconds, count", [(0, 3), (12, 3), (120, 6), (None, 6)])
def test_ship_in_two_granules_of_one_pass_is_reported_once_in_any_order(tmp_path, seconds, count):
    later = None if seconds is None else NOON + timedelta(seconds=seconds)
    west = write_scene(tmp_path / "west.tif")
    east = write_scene(tmp_path / "east.tif", NORTH_SEA @ Affine.translation(100, 0), time=later)
    # A ship that the western granule cuts, and two thin boats side by side, a pixel apart in the two granules.
    views = [
        (west, [[195, 50, 10, 4, 0], [150, 100, 8, 1, 0], [150, 103, 8, 1, 0]], [0.9, 0.9, 0.6], [True, False, False]),
        (east, [[105, 50, 30, 4, 0], [50, 101, 8, 1, 0], [50, 104, 8, 1, 0]], 0.7, False),
    ]
    results = []
    for number, order in enumerate(permutations(views)):
        with open_output(path := tmp_path / f"{number}.gpkg") as output:
            assert sum(add(output, scene, boxes, score=s, at_edge=e) for scene, boxes, s, e in order) == count
        results.append(sql(path, "SELECT ship_id, score, at_edge FROM ships ORDER BY 1"))
        assert sql(path, "SELECT sum(ship_count) FROM scenes") == [(count,)]
    assert results[0] == results[1]
    assert count == 6 or sorted(row[1:] for row in results[0]) == [(0.7, 0), (0.7, 0), (0.9, 0)]


def test_granules_in_two_zones_share_a_ship_on_180(tmp_path):
    zones = {"EPSG:32660": 704_900, "EPSG:32601": 293_000}
    with open_output(tmp_path / "ships.gpkg") as output:
        for (crs, east), lon in zip(zones.items(), [179.99997, -179.99997], strict=True):
            scene = write_scene(tmp_path / f"{east}.tif", Affine(10, 0, east, 0, -10, 5_766_000), crs)
            add(output, scene, [[*scene.to_pixels([[lon, 51.99]])[0], 20, 4, 0]])
    assert len(read_layer(tmp_path / "ships.gpkg")) == 1


def test_review_holds_against_another_granule_but_not_another_day(path, tmp_path):
    sql(path, "UPDATE ships SET review = 'ship'")
    assert save(path, write_scene(tmp_path / "beside.tif", seed=1), score=0.99) == 0
    assert save(path, write_scene(tmp_path / "later.tif", seed=2, time=NOON + timedelta(days=1))) == 4


def test_overwriting_two_granules_keeps_a_ship_that_only_one_now_sees(path, scene, tmp_path):
    other = write_scene(tmp_path / "other.tif", seed=1)
    save(path, other, score=0.9)
    save(path, scene, **AGAIN)
    save(path, other, [], **AGAIN)
    assert sql(path, "SELECT scene, score FROM ships") == [("a.tif", 0.5)] * 4


def test_files_that_geoship_could_harm_are_refused_untouched(path, scene, tmp_path):
    (tmp_path / "text.gpkg").write_text("not a database, but long enough to be looked at" * 9)
    geopandas.GeoDataFrame(geometry=[shapely.Point(1, 2)], crs=4326).to_file(tmp_path / "theirs.gpkg", layer="ships")
    sql(path, "UPDATE geoship_format SET version = 2")
    for name, cause in ("text", "not a GeoPackage"), ("theirs", "not geoship's"), ("ships", "newer geoship"):
        before = (tmp_path / f"{name}.gpkg").read_bytes()
        with pytest.raises(GeoshipError, match=f"{name}.gpkg: .*{cause}"):
            save(tmp_path / f"{name}.gpkg", scene, overwrite=True)
        assert (tmp_path / f"{name}.gpkg").read_bytes() == before


def test_work_for_a_scene_does_not_grow_with_the_file(tmp_path, scene):
    """Counted in SQLite's own steps, with every scene at the same place."""
    steps = []
    with open_output(tmp_path / "ships.gpkg") as output:
        for day in range(150):
            steps.append([])
            add(output, replace(scene, fingerprint=str(day), source=str(day), acquired=NOON + timedelta(days=day)))
            output._file.db.set_progress_handler(lambda: steps[-1].append(1), 10)
    assert len(steps[-1]) < 1.2 * len(steps[5])
