"""Many scenes, bad ones among them, and running the same command again."""

import json
import shutil
from datetime import UTC, datetime

import geopandas
import pytest
import rasterio
import shapely
from detection.blobs import fleet, retrain, rows, sea, write
from rasterio.transform import from_origin

import geoship
from geoship.detection import IncompleteError, batch
from geoship.output import Output, read_layer

SHIPS = [(20, 20, 50, 26), (100, 150, 106, 190)]


@pytest.fixture
def folder(tmp_path):
    """Three scenes, each in another CRS."""
    folder = tmp_path / "scenes"
    folder.mkdir()
    write(folder / "a.tif", sea(200, 200, SHIPS))
    write(folder / "b.tif", sea(500, 400, SHIPS[:1]), crs="EPSG:3857")
    write(folder / "c.tif", sea(200, 200, SHIPS), crs="EPSG:4326", transform=from_origin(104, 1, 9e-5, 9e-5))
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "ships.gpkg"


def statuses(out):
    return dict(read_layer(out, "scenes")[["scene", "status"]].to_numpy())


def test_a_batch_in_mixed_crss_is_one_output_and_is_not_searched_twice(folder, out, detect_command, detector):
    first = detect_command(folder, "-o", out)
    assert first.status == 0
    assert first.err.startswith("5 ships in 3 scenes, ")
    assert len(first.err.splitlines()) == 1
    before = rows(read_layer(out, "ships"))

    detector.calls.clear()
    again = json.loads(detect_command(folder, "-o", out, "--json").out)
    assert (again["ships"], again["skipped"], detector.calls) == (0, ["a.tif", "b.tif", "c.tif"], [])
    assert rows(read_layer(out, "ships")) == before


def test_python_returns_the_ships_of_the_scenes_asked_for_even_if_done(folder, out, detect):
    assert len(detect(folder, out)) == 5
    assert detect(folder / "b.tif", out).scene.tolist() == ["b.tif"]


def test_a_bad_scene_is_recorded_the_rest_go_on_and_it_is_tried_again(folder, out, detect_command):
    whole = (folder / "a.tif").read_bytes()
    (folder / "a.tif").write_text("<html>Not found</html>")
    result = detect_command(folder, "-o", out)
    assert result.status == 1
    assert statuses(out) == {"a.tif": "failed", "b.tif": "done", "c.tif": "done"}
    assert read_layer(out, "scenes").error.dropna().item() in result.err.splitlines()

    (folder / "a.tif").write_bytes(whole)
    assert detect_command(folder, "-o", out).status == 0
    assert statuses(out) == {"a.tif": "done", "b.tif": "done", "c.tif": "done"}
    assert len(read_layer(out, "ships")) == 5


def test_a_truncated_scene_gives_the_ships_of_its_readable_part(tmp_path, out, detect_command, detect):
    path = write(tmp_path / "cut.tif", sea(512, 1024, fleet(512, 1024)))
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    result = detect_command(path, "-o", out)
    assert (result.status, statuses(out)) == (1, {"cut.tif": "partial"})
    assert "cut.tif: truncated" in result.err
    found = len(read_layer(out, "ships"))
    assert found == pytest.approx(len(fleet(512, 1024)) / 2, rel=0.2)
    with pytest.raises(IncompleteError, match="truncated") as raised:
        detect(path)
    assert len(raised.value.ships) == found

    path.write_bytes(whole)
    assert detect_command(path, "-o", out).status == 0
    assert (statuses(out), len(read_layer(out, "ships"))) == ({"cut.tif": "done"}, len(fleet(512, 1024)))


def test_a_copy_is_searched_once_and_a_namesake_gets_its_own_name(folder, tmp_path, detect):
    shutil.copy(folder / "a.tif", folder / "copy.tif")
    namesake = write(tmp_path / "a.tif", sea(200, 200, SHIPS[:1]))
    found = detect([folder / "a.tif", folder / "copy.tif", namesake], workers=4)
    assert found.scene.value_counts().tolist() == [2, 1]


def test_granules_of_one_acquisition_share_a_ship_and_other_times_do_not(tmp_path, detect):
    west = write(tmp_path / "west.tif", sea(200, 200, [(150, 50, 180, 56)]))
    east = write(tmp_path / "east.tif", sea(200, 200, [(50, 50, 80, 56)]), transform=from_origin(501e3, 5e6, 10, 10))
    monday, tuesday = (datetime(2024, 5, day, 10, 56, tzinfo=UTC) for day in (6, 7))
    assert len(detect([west, east], time=monday)) == 1
    detect(west, tmp_path / "ships.gpkg", time=monday)
    assert len(detect([west, east], tmp_path / "ships.gpkg", time=tuesday)) == 2


@pytest.mark.parametrize("option", [["--min-score", 0.45], ["--bands", "3,2,1"], ["--gsd", 9], ["--thorough"], []])
def test_other_settings_or_weights_need_overwrite(folder, out, model, detect_command, option):
    detect_command(folder / "a.tif", "-o", out)
    if not option:
        retrain(model)
    refused = detect_command(folder / "a.tif", "-o", out, *option)
    assert (refused.status, "--overwrite" in refused.err) == (2, True)
    assert detect_command(folder / "a.tif", "-o", out, *option, "--overwrite").status == 0
    assert len(read_layer(out, "ships")) == 2


def test_scenes_in_flight_are_bounded_and_committed_in_the_order_given(tmp_path, detect, monkeypatch):
    paths = [write(tmp_path / f"{number}.tif", sea(64 + number, 64)) for number in range(25, 0, -1)]
    described, committed, in_flight = [], [], []
    describe, commit = batch.describe, Output.commit

    def count(self, record, *ships):
        in_flight.append(len(described) - len(committed))
        committed.append(record.name)
        return commit(self, record, *ships)

    monkeypatch.setattr(batch, "describe", lambda source, **how: described.append(source) or describe(source, **how))
    monkeypatch.setattr(Output, "commit", count)
    detect(paths, workers=2)
    assert committed == [path.name for path in paths]
    assert max(in_flight) <= 6


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.tif"], "missing.tif"),
        (["notes.tif"], "notes.tif"),
        (["notes.tif", "missing.tif"], "notes.tif"),
        (["scenes", "--aoi", "missing.geojson"], "missing.geojson"),
        (["scenes", "--bands", "1,2,9"], "--bands"),
        (["scenes", "--bands", "red"], "4,3,2"),
        (["scenes", "--gsd", "0"], "--gsd"),
        (["scenes", "--time", "2024-05-01"], "date and time"),
        (["scenes", "--time", "01/05/2024 10:56"], "ISO 8601"),
        (["scenes", "--min-score", "50"], "--min-score"),
        (["scenes", "--min-score", "nan"], "--min-score"),
        (["scenes", "--workers", "0"], "--workers"),
        (["scenes", "--workers", "2", "--scheduler", "inproc://none"], "--workers"),
        (["scenes", "--model", "yolo"], "no such model"),
        (["scenes", "--ais", "missing.csv"], "missing.csv"),
        (["scenes", "--report", "nowhere/report.html"], "nowhere"),
        (["scenes", "-o", "nowhere/ships.gpkg"], "nowhere"),
        (["scenes", "-o", "ships.shp"], ".gpkg"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(folder, detect_command, detector, monkeypatch, arguments, cause):
    monkeypatch.chdir(folder.parent)
    (folder.parent / "notes.tif").write_text("Not a raster.")
    result = detect_command("-o", "ships.gpkg", *arguments)
    (line,) = result.err.splitlines()
    assert (result.status, cause in line, "unexpected" in line) == (2, True, False)
    assert sorted(path.name for path in folder.parent.iterdir()) == ["notes.tif", "scenes"]
    assert not detector.calls


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"scene": []}, "empty"),
        ({"scene": sea(20, 20, [])}, "ndarray: not a scene"),
        ({"time": "2024-05-01T10:56:19Z"}, "not a datetime"),
        ({"aoi": geopandas.GeoSeries([shapely.box(0, 0, 1, 1)])}, "not a path"),
    ],
)
def test_python_says_what_it_wants_instead(folder, keywords, cause):
    with pytest.raises(geoship.GeoshipError, match=cause):
        geoship.detect(**{"scene": folder} | keywords)


def test_a_misspelt_keyword_is_refused(folder):
    with pytest.raises(TypeError, match="minscore"):
        geoship.detect(folder, minscore=0.5)


@pytest.mark.parametrize("text", ["2024-05-01T10:56:19Z", "2024-05-01 10:56:19", "2024-05-01T12:56:19+02:00"])
def test_time_is_utc_unless_it_has_a_zone(folder, out, detect_command, text):
    detect_command(folder / "a.tif", "-o", out, "--time", text)
    assert set(read_layer(out, "ships").acquired) == {datetime(2024, 5, 1, 10, 56, 19, tzinfo=UTC)}


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson"])
def test_ais_and_a_report_come_with_any_format(folder, tmp_path, detect, detect_command, suffix):
    ship = detect(folder / "b.tif").iloc[0]
    ais = tmp_path / "ais.csv"
    ais.write_text(f"MMSI,BaseDateTime,LAT,LON,SOG,COG\n244123456,2024-05-01T10:56:19,{ship.lat},{ship.lon},0,0\n")
    out = tmp_path / f"ships{suffix}"
    command = [folder / "b.tif", "-o", out, "--ais", ais, "--report", tmp_path / "report.html"]
    timeless = detect_command(*command)
    assert (timeless.status, "--time" in timeless.err, out.exists()) == (2, True, False)

    assert detect_command(*command, "--time", "2024-05-01T10:56:19Z", "--json").status == 0
    assert geopandas.read_file(out, layer="ships").mmsi.tolist() == [244123456]
    assert "244123456" in (tmp_path / "report.html").read_text()


def test_the_bar_shows_on_a_terminal_unless_quiet(folder, out, detect_command, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert "/3 scenes" in detect_command(folder, "-o", out).err
    assert detect_command(folder, "-o", out, "--overwrite", "--quiet").err == ""


def test_an_area_that_misses_the_scene_is_mentioned(folder, out, detect_command, detector):
    geopandas.GeoSeries([shapely.box(10, 45, 11, 46)], crs=4326).to_file(folder.parent / "aoi.geojson")
    result = detect_command(folder / "a.tif", "-o", out, "--aoi", folder.parent / "aoi.geojson")
    assert (result.status, "none of its pixels are in --aoi" in result.err, detector.calls) == (0, True, [])
    assert read_layer(out, "scenes").geometry.tolist() == [None]


def test_a_run_that_reads_no_scene_does_not_empty_an_earlier_file(folder, tmp_path, detect_command):
    scene, out = folder / "a.tif", tmp_path / "ships.csv"
    detect_command(scene, "-o", out)
    before = out.read_text()
    scene.write_bytes(scene.read_bytes()[:20])
    result = detect_command(scene, "-o", out, "--overwrite")
    assert (result.status, "left as it was" in result.err, out.read_text()) == (1, True, before)


def test_ais_is_matched_at_a_scenes_own_time_whatever_time_says(folder, tmp_path, detect):
    with rasterio.open(folder / "b.tif", "r+") as file:
        file.update_tags(ACQUISITION_TIME="2024-05-01T10:56:19Z")
    ship = detect(folder / "b.tif").iloc[0]
    ais = tmp_path / "ais.csv"
    ais.write_text(f"MMSI,BaseDateTime,LAT,LON,SOG,COG\n244123456,2024-05-01T10:56:19,{ship.lat},{ship.lon},0,0\n")
    assert detect(folder / "b.tif", ais=ais, time=datetime(2023, 1, 1, tzinfo=UTC)).mmsi.tolist() == [244123456]


@pytest.mark.parametrize("suffix", [".geojson", ".parquet", ".csv"])
def test_every_format_can_be_scored(folder, out, detect_command, run, suffix):
    for output in (out, out.with_suffix(suffix)):
        detect_command(folder / "a.tif", "-o", output)
    result = run("evaluate", out.with_suffix(suffix), "--truth", out, "--gsd", 10, "--json")
    assert json.loads(result.out)["true_positives"] == len(SHIPS)


def test_a_time_given_later_reaches_a_scene_that_is_done(folder, out, detect):
    taken = datetime(2024, 5, 1, 10, 56, tzinfo=UTC)
    count = len(detect(folder / "a.tif", out))
    assert list(detect(folder / "a.tif", out, time=taken).acquired) == [taken] * count
    assert list(detect(folder / "a.tif", out).acquired) == [taken] * count
