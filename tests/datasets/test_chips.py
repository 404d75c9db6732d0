from itertools import product

import numpy as np
import pytest
import shapely
from labelled import GRID, contents, frame, geotiff, hull, refused, speckle, vectors
from rasterio.transform import from_origin
from rasterio.windows import Window

from geoship.datasets import read_dataset, read_image
from geoship.datasets.images import write_image
from geoship.output import SceneRecord, footprint_of, open_output
from geoship.scene import Reader, describe

SIDE, SIZE = 400, 64
SPREAD = list(product((30, 150, 270, 380), (40, 200, 360)))
CROWDED = list(product(range(20, 400, 45), range(20, 130, 35)))


@pytest.fixture
def scene(tmp_path):
    return geotiff(tmp_path / "port.tif", speckle(3, SIDE, SIDE, top=3000, dtype="u2"))


@pytest.fixture
def cut(run, tmp_path):
    def cut(*arguments, name="chips"):
        """Each chip's split, its sample, and its box in the scene's pixels."""
        result = run("dataset", "chips", *arguments, "-o", tmp_path / name, "--size", SIZE)
        assert result.status == 0, result.err
        chips = []
        for split, samples in read_dataset(tmp_path / name / "data.yaml").splits.items():
            for sample in samples:
                top, left = map(int, sample.path.stem.split("_")[-2:])
                chips.append((split, sample, shapely.box(left, top, left + sample.width, top + sample.height)))
        return chips

    return cut


def whole_ships(chips):
    hulls = [sample.hulls.moved(*box.bounds[:2]) for _, sample, box in chips]
    hulls = [each[np.isclose(each.length, 20, atol=0.02) & np.isclose(each.beam, 4, atol=0.02)] for each in hulls]
    assert all(np.allclose(np.degrees(each.angle), 30, atol=0.1) for each in hulls)
    return {(x, y) for each in hulls for x, y in each.centres.round(1).tolist()}


def ground(chips, split, shift=lambda sample: 0):
    boxes = [shapely.affinity.translate(box, shift(sample)) for its, sample, box in chips if its == split]
    assert boxes
    return shapely.union_all(boxes)


@pytest.mark.parametrize(("name", "crs"), [("a.geojson", 4326), ("a.gpkg", 3857), ("a.shp", 32631)])
def test_chips_hold_every_ship_and_the_pixels_that_detect_reads(cut, scene, tmp_path, name, crs):
    chips = cut(scene, "--labels", vectors(tmp_path / name, [hull(*place) for place in SPREAD], crs))
    assert whole_ships(chips) == set(SPREAD)
    assert sum(len(sample.hulls) for split, sample, _ in chips if split == "val") in (2, 3)
    assert any(not len(sample.hulls) for _, sample, _ in chips)
    with Reader(describe(scene)) as reader:
        for _, sample, box in chips:
            assert np.array_equal(read_image(sample.path), reader.read(Window(*box.bounds[:2], SIZE, SIZE)).rgb)


@pytest.mark.parametrize("seed", range(3))
def test_a_crowded_port_is_cut_so_that_no_pixel_is_in_two_splits(cut, scene, tmp_path, seed):
    chips = cut(scene, "--labels", vectors(tmp_path / "a.gpkg", [hull(*place) for place in CROWDED]), "--seed", seed)
    assert (ground(chips, "train") & ground(chips, "val")).area == 0
    assert whole_ships(chips) == set(CROWDED)
    assert 4 <= len(whole_ships([chip for chip in chips if chip[0] == "val"])) <= 14


def test_one_place_on_two_dates_stays_in_one_split_with_each_date_s_own_ships(cut, run, scene, tmp_path):
    moved = from_origin(GRID.c + 250, GRID.f, 10, 10)
    later = geotiff(tmp_path / "later.tif", speckle(3, SIDE, SIDE), transform=moved)
    first = vectors(tmp_path / "port.geojson", [hull(*place) for place in SPREAD])
    second = vectors(tmp_path / "later.geojson", [hull(*place, grid=moved) for place in CROWDED])
    chips = cut(scene, later, "--labels", first, "--labels", second)
    train, val = (ground(chips, split, lambda each: 25 * ("later" in each.path.name)) for split in ("train", "val"))
    assert (train & val).area == 0
    assert whole_ships([chip for chip in chips if "port" in chip[1].path.name]) <= set(SPREAD)
    unnamed = first.rename(tmp_path / "labels.geojson")
    assert refused(run("dataset", "chips", scene, later, "--labels", unnamed, "-o", tmp_path / "b"), "could be of")


def test_a_reviewed_result_gives_labels_and_hard_negatives_and_hides_the_rest(cut, scene, tmp_path):
    described, result = describe(scene), tmp_path / "ships.gpkg"
    searched = footprint_of(described, shapely.box(0, 0, SIDE, 300))
    with open_output(result) as output:
        output.commit(SceneRecord.of(described, footprint=searched))
    places = [(50, 50), (50, 60), (250, 250), (350, 50)]
    columns = {"review": ["ship", "unreviewed", "not_ship", "unreviewed"], "score": [0.9, 0.9, 0.9, None]}
    rows = frame([hull(*place) for place in places], **columns, scene=["port.tif"] * 3 + [None])
    rows.to_crs(4326).to_file(result, layer="ships", mode="a")

    chips = cut(scene.rename(tmp_path / "renamed.tif"), "--labels", result, "--negatives", 100)
    assert whole_ships(chips) == {(50, 50), (350, 50)}
    assert [len(sample.hulls) for _, sample, box in chips if box.contains(shapely.Point(250, 250))] == [0]
    assert len(chips) > 8
    for _, sample, box in chips:
        (left, top, _, _), pixels = map(int, box.bounds), read_image(sample.path)
        assert not pixels[max(302 - top, 0) :].any()
        if box.contains(shapely.Point(50, 60)):
            assert not pixels[60 - top, 50 - left].any()


def test_classes_long_ships_and_a_seed(cut, scene, tmp_path):
    labels = vectors(tmp_path / "a.gpkg", [hull(50, 50), hull(250, 250, 150, 20)], label=["tug", "cargo"])
    chips = cut(scene, "--labels", labels)
    assert read_dataset(tmp_path / "chips").names == ("cargo", "tug")
    found = {(round(sample.hulls.length[0]), sample.hulls.label[0]) for _, sample, _ in chips if len(sample.hulls)}
    assert found == {(150, 0), (20, 1)}
    cut(scene, "--labels", labels, name="again")
    assert contents(tmp_path / "again") == contents(tmp_path / "chips")


def test_empty_chips_avoid_nodata(cut, tmp_path):
    bands = speckle(3, SIDE, SIDE)
    bands[:, 128:] = 0
    labels = vectors(tmp_path / "a.gpkg", [hull(50, 50)])
    chips = cut(geotiff(tmp_path / "a.tif", bands, nodata=0), "--labels", labels, "--negatives", 5)
    assert [read_image(sample.path).mean() > 50 for _, sample, _ in chips] == [True] * 6


@pytest.mark.parametrize(
    ("shape", "columns", "words"),
    [
        (hull(5000, 50), {}, "no label lies in a scene"),
        (hull(50, 50).centroid, {}, "as a polygon"),
        (hull(50, 50), {"review": ["unreviewed"], "score": [0.5]}, "no row is reviewed"),
        (hull(50, 50), {"review": ["yes"]}, "'yes'"),
        (hull(50, 50), {"scene": ["other.tif"]}, "other.tif"),
    ],
)
def test_unusable_labels_are_refused(run, scene, tmp_path, shape, columns, words):
    labels = vectors(tmp_path / "a.gpkg", [shape], **columns)
    assert refused(run("dataset", "chips", scene, "--labels", labels, "-o", tmp_path / "chips"), "a.gpkg", words)
    assert not (tmp_path / "chips").exists()


def test_a_result_in_pixels_is_refused_as_labels(run, scene, tmp_path):
    with open_output(tmp_path / "ships.gpkg") as output:
        output.commit(SceneRecord(name="a.png", source="a.png", fingerprint="a", georeferenced=False))
    result = run("dataset", "chips", scene, "--labels", output.path, "-o", tmp_path / "chips")
    assert refused(result, "ships.gpkg", "pixel")


def test_a_scene_with_no_place_is_refused_without_advice_to_give_gsd(run, tmp_path):
    write_image(tmp_path / "a.png", np.full((64, 64, 3), 40, np.uint8))
    labels = vectors(tmp_path / "a.gpkg", [hull(50, 50)])
    result = run("dataset", "chips", tmp_path / "a.png", "--labels", labels, "-o", tmp_path / "chips")
    assert refused(result, "a.png", "no CRS")
    assert "--gsd" not in result.err
