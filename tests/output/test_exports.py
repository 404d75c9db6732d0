import csv
import json

import geopandas
import numpy as np
import pytest
import shapely
from affine import Affine
from results import FLEET, NOON, add, save, ships_in, sql, write_scene

from geoship.errors import GeoshipError
from geoship.output import exports, no_ships, open_output, read_layer, to_frame

READERS = {
    "geojson": geopandas.read_file,
    "parquet": geopandas.read_parquet,
    "csv": lambda path: geopandas.read_file(path, AUTODETECT_TYPE="YES", KEEP_GEOM_COLUMNS="NO"),
}


@pytest.mark.parametrize("suffix", READERS)
def test_other_formats_hold_the_same_ships(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(exports, "BATCH", 3)
    scene, path = write_scene(tmp_path / "Århus.tif"), tmp_path / f"ships.{suffix}"
    with open_output(path) as output:
        add(output, scene)
        add(output, write_scene(tmp_path / "same pass.tif", seed=1), score=0.5)
    ships, expected = READERS[suffix](path), to_frame(ships_in(scene))
    assert list(ships.columns) == list(expected.columns)
    for column in "ship_id", "scene", "score", "lon", "length_m", "axis_deg", "at_edge":
        assert ships[column].tolist() == expected[column].tolist()
    assert set(ships.acquired) == {NOON}
    assert shapely.hausdorff_distance(ships.geometry.array, expected.geometry.array).max() < 1e-8
    assert suffix == "csv" or ships.crs.equals(4326, ignore_axis_order=True)

    with pytest.raises(GeoshipError, match="--overwrite"):
        save(path, scene)
    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt), open_output(path, overwrite=True) as output:
        add(output, scene, FLEET[:1])
        raise KeyboardInterrupt
    assert path.read_bytes() == before
    save(path, scene, [], overwrite=True)
    assert len(READERS[suffix](path)) == 0
    assert [file.name for file in tmp_path.iterdir() if file.suffix != ".tif"] == [path.name]


def test_geojson_is_cut_at_180_and_wound_anticlockwise(tmp_path):
    scene = write_scene(tmp_path / "scene.tif", Affine(10, 0, 704_900, 0, -10, 5_766_000), "EPSG:32660")
    boxes = [[*scene.to_pixels(np.array([[180, 51.99]]))[0], 30, 5, 0.4], FLEET[0]]
    save(tmp_path / "ships.geojson", scene, boxes)
    collection = json.loads((tmp_path / "ships.geojson").read_text())
    assert "crs" not in collection
    cut, whole = (shapely.geometry.shape(feature["geometry"]) for feature in collection["features"])
    assert (len(cut.geoms), cut.bounds[::2], whole.geom_type) == (2, (-180, 180), "Polygon")
    assert cut.area == pytest.approx(ships_in(scene, boxes)["geometry"][0].area, rel=1e-3)
    assert all(part.exterior.is_ccw for part in [*cut.geoms, whole])


def test_csv_holds_no_formula_and_keeps_negative_numbers(tmp_path):
    save(tmp_path / "ships.csv", write_scene(tmp_path / "=1+1.tif", crs="EPSG:32620"))
    with (tmp_path / "ships.csv").open(newline="") as file:
        row = next(csv.DictReader(file))
    assert (row["scene"], row["note"]) == ("'=1+1.tif", "")
    assert float(row["lon"]) < 0


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_scene_without_georeferencing_gives_pixels_and_says_so(tmp_path, caplog):
    caplog.set_level("INFO", "geoship")
    scene = write_scene(tmp_path / "photo.tif", None, None, gsd=3)
    for suffix in "gpkg", "parquet", "csv", "geojson":
        save(tmp_path / f"ships.{suffix}", scene)
    assert caplog.text.count("are in pixel coordinates") == 4
    ships = read_layer(tmp_path / "ships.gpkg")
    assert ships.crs is geopandas.read_parquet(tmp_path / "ships.parquet").crs is to_frame(ships_in(scene)).crs is None
    assert shapely.get_coordinates(ships.centroid) == pytest.approx(np.array(FLEET)[:, :2])
    assert ships.length_m.tolist() == [60, 36, 90, 24]
    assert ships[["lon", "lat", "axis_deg", "inland"]].isna().all(axis=None)
    assert sql(tmp_path / "ships.gpkg", "SELECT DISTINCT srs_id FROM gpkg_geometry_columns") == [(-1,)]
    assert "wkt_pixels" in (tmp_path / "ships.csv").read_text()
    assert json.loads((tmp_path / "ships.geojson").read_text())["crs"] is None
    with pytest.raises(GeoshipError, match="pixel coordinates"), open_output(tmp_path / "ships.gpkg") as output:
        output.name_for(write_scene(tmp_path / "map.tif"))


def test_empty_frame_has_the_types_of_a_full_one(tmp_path):
    full = to_frame(ships_in(write_scene(tmp_path / "scene.tif")))
    assert to_frame(no_ships()).dtypes.equals(full.dtypes)
    assert (full.mmsi.dtype, full.in_cloud.dtype) == ("Int64", "boolean")
