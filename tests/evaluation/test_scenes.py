import json
from datetime import UTC, datetime, timedelta

import pytest
import shapely
from labelled import frame, hull, refused, vectors
from rasterio.transform import from_origin

from geoship.evaluation.scenes import match_ships, score_matches
from geoship.output import SceneRecord, open_output
from geoship.output.globe import cut_at_180, unwrapped

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)


def flat(column, row, length=20):
    return hull(column, row, length, degrees=0)


@pytest.mark.parametrize("crs", [32631, 4326, 3857])
@pytest.mark.parametrize(("column", "row", "hit"), [(0, 3.9, True), (0, 4.1, False), (11.9, 0, True), (12.1, 0, False)])
def test_a_label_is_grown_by_two_pixels_of_ground(crs, column, row, hit):
    ships, truth = frame([flat(column, row)], score=[0.5]), frame([flat(0, 0)]).to_crs(crs)
    assert match_ships(ships.to_crs(4326), truth, 10).matched.tolist() == [hit]


def test_one_to_one_best_score_first_and_the_nearest_label():
    ships = frame([flat(0, 0), flat(1, 0), flat(0, 53), flat(0, 51)], score=[0.5, 0.9, 0.9, 0.5])
    matches = match_ships(ships, frame([flat(0, 0), flat(0, 50), flat(0, 54), flat(0, 99)]), 10)
    assert matches.partner.tolist() == [-1, 0, 2, 1]
    assert matches.found.tolist() == [True, True, True, False]


def test_only_unmatched_detections_are_ignored():
    ships = frame([flat(0, 0, 5), flat(50, 0, 5.9), flat(100, 0, 6.1), flat(150, 0)], score=[0.5] * 4)
    truth, ignore = frame([flat(0, 0), flat(0, 50)]), frame([flat(150, 0), flat(0, 0)]).to_crs(4326)
    scores = score_matches(match_ships(ships, truth, 10, ignore=ignore, ignore_under_m=60))
    assert (scores.true_positives, scores.false_positives, scores.false_negatives, scores.ignored) == (1, 1, 1, 2)
    assert (scores.precision, scores.recall, scores.f1) == (0.5, 0.5, 0.5)


def test_length_and_axis_errors_leave_out_upright_labels():
    ships = frame([hull(0, 0, 18, degrees=176), hull(50, 0, 18, degrees=60)], score=[0.5] * 2)
    scores = score_matches(match_ships(ships, frame([hull(0, 0, degrees=3), flat(50, 0)]), 10))
    assert (scores.length_error_m, scores.length_bias_m, scores.axis_error_deg) == pytest.approx((20, -20, 7), abs=0.05)


def test_a_ship_across_180_degrees_matches_a_label_cut_there():
    label = frame([hull(0, 0, grid=from_origin(833_978, 1000, 10, 10))], 32660).to_crs(4326).geometry[0]
    whole = shapely.transform(label, lambda lonlat: unwrapped(lonlat, 180))
    truth = frame(cut_at_180(frame([whole]).geometry.to_numpy()), 4326)
    assert truth.geom_type[0] == "MultiPolygon"
    assert match_ships(frame([whole], 4326), truth, 10).length_error_m == pytest.approx([0], abs=0.1)


@pytest.fixture
def result(tmp_path):
    def result(**scenes):
        """From each scene's left column, its seconds after noon, and the columns of its ships."""
        path = tmp_path / "ships.gpkg"
        for name, (left, seconds, _) in scenes.items():
            footprint = frame([hull(left + 100, 0, 200, 200, 0)]).to_crs(4326).geometry[0]
            fields = {"footprint": footprint, "acquired": NOON + timedelta(seconds=seconds), "gsd_m": 10}
            with open_output(path) as output:
                output.commit(SceneRecord(name=f"{name}.tif", source=name, fingerprint=name, **fields))
        rows = [(f"{name}.tif", hull(column, 0)) for name, (*_, columns) in scenes.items() for column in columns]
        if rows:
            ships = frame([shape for _, shape in rows], scene=[name for name, _ in rows], score=0.9)
            ships.to_crs(4326).to_file(path, layer="ships", mode="a")
        return path

    return result


def labels(path, *columns, **more):
    return vectors(path, [hull(column, 0) for column in columns], **more)


def counts(result):
    assert result.status == 0, result.err
    scores = json.loads(result.out)
    return tuple(scores[name] for name in ("true_positives", "false_positives", "false_negatives", "ignored"))


def test_dates_of_one_place_are_scored_against_their_own_files(run, result, tmp_path):
    ships = result(may=(0, 0, [20, 60, 140]), june=(0, 10**6, [100, 140]))
    may, june = labels(tmp_path / "may.geojson", 20, 100), labels(tmp_path / "june.geojson", 60)
    ignore = labels(tmp_path / "may.ignore.geojson", 140)
    assert counts(run("evaluate", ships, "--truth", may, "--truth", june, "--ignore", ignore, "--json")) == (1, 3, 2, 1)
    alone = run("evaluate", ships, "--truth", may, "--json")
    assert counts(alone) == (1, 2, 1, 0)
    assert "left out 1 scenes" in alone.err
    both = labels(tmp_path / "both.geojson", 20, 100, 60, scene=["may", "may.tif", "june"])
    assert run("evaluate", ships, "--truth", both).out.splitlines()[3].split()[:6] == ["all", "3", "1", "2", "4", "0"]

    unnamed = labels(tmp_path / "labels.geojson", 20)
    assert refused(run("evaluate", ships, "--truth", unnamed), "labels.geojson", "may.tif or june.tif")
    assert refused(run("evaluate", ships, "--truth", unnamed, "--truth", may), "labels.geojson", "named after no scene")


def test_one_file_serves_scenes_apart_and_granules_that_overlap(run, result, tmp_path):
    ships = result(west=(0, 0, [20]), east=(150, 4, [175]), far=(1000, 10**6, [1100]))
    outcome = run("evaluate", ships, "--truth", labels(tmp_path / "labels.geojson", 20, 175, 1100, 1500), "--json")
    assert counts(outcome) == (3, 0, 1, 0)
    assert "1 of 2 labels lie outside" in outcome.err


def test_no_ships_and_no_labels(run, result, tmp_path):
    ships = result(sea=(0, 0, []))
    assert counts(run("evaluate", ships, "--truth", labels(tmp_path / "a.geojson", 20), "--json")) == (0, 0, 1, 0)
    assert json.loads(run("evaluate", ships, "--truth", labels(tmp_path / "b.geojson"), "--json").out)["f1"] is None


def test_rejected_rows_are_not_labels_and_other_formats_need_the_pixel_size(run, tmp_path):
    ships = labels(tmp_path / "ships.geojson", 20, 60, score=[0.5, 0.5])
    truth = labels(tmp_path / "truth.gpkg", 20, 60, review=["ship", "not_ship"])
    assert refused(run("evaluate", ships, "--truth", truth), "--gsd")
    assert counts(run("evaluate", ships, "--truth", truth, "--gsd", 10, "--json")) == (1, 1, 0, 0)
    assert refused(run("evaluate", ships, "--truth", tmp_path / "missing.gpkg"), "missing.gpkg")


def test_a_scene_that_failed_is_not_scored_in_silence(run, tmp_path):
    with open_output(tmp_path / "ships.gpkg") as output:
        output.commit(SceneRecord(name="cut.tif", source="cut.tif", status="failed", error="truncated"))
    outcome = run("evaluate", output.path, "--truth", labels(tmp_path / "labels.geojson", 20))
    assert "1 of 1 labels lie outside" in outcome.err


def test_a_result_in_pixels_and_a_parquet_file_with_no_shapes_are_refused(run, tmp_path):
    with open_output(tmp_path / "ships.gpkg") as output:
        output.commit(SceneRecord(name="a.png", source="a.png", fingerprint="a", georeferenced=False))
    truth = labels(tmp_path / "labels.geojson", 20)
    assert refused(run("evaluate", output.path, "--truth", truth), "ships.gpkg", "pixel")
    (tmp_path / "notes.parquet").write_text("Not a table.")
    assert refused(run("evaluate", tmp_path / "notes.parquet", "--truth", truth), "notes.parquet", "no shapes")
