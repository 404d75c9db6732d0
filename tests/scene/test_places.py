"""Areas of interest, labels and cloud masks, on a scene's grid."""

import json
from dataclasses import replace

import geopandas
import numpy as np
import pytest
import shapely
from affine import Affine
from scene import forms
from scene.forms import FORMS, LANDSAT, PLANET, S2, SHIPS, harbour, write

from geoship.errors import GeoshipError
from geoship.scene import describe, in_cloud

SQUARE = shapely.box(40, 50, 80, 90)


def saved(path, shapes, crs="EPSG:4326", to=None, **options):
    frame = geopandas.GeoDataFrame({"label": ["x"] * len(shapes)}, geometry=shapes, crs=crs)
    (frame.to_crs(to) if to else frame).to_file(path, **options)
    return path


@pytest.mark.parametrize(("name", "crs"), [("a.geojson", 4326), ("a.gpkg", 3857), ("a.shp", 32632), ("a.kml", 4326)])
@pytest.mark.parametrize("form", ["8-bit", "oblong pixels", "RPCs"])
def test_an_area_in_any_format_and_crs(name, crs, form, tmp_path, truth):
    lonlat = shapely.transform(SQUARE, truth.lonlat)
    scene = describe(FORMS[form](tmp_path, truth), aoi=saved(tmp_path / name, [lonlat], to=crs))
    assert shapely.hausdorff_distance(shapely.transform(scene.area, scene.to_lonlat), lonlat) < 1e-6


@pytest.mark.parametrize("corner", [(500000, 4800000), (713800, 5540000)])
def test_an_area_as_large_as_the_world_and_one_on_its_other_side(corner, tmp_path):
    path = FORMS["8-bit"](tmp_path, harbour("EPSG:32660", corner))
    world = saved(tmp_path / "world.geojson", [shapely.box(-180, -90, 180, 90)])
    assert describe(path, aoi=world).area.area == pytest.approx(240 * 220)
    assert describe(path, aoi=saved(tmp_path / "far.geojson", [shapely.box(-10, -60, 100, 60)])).area.is_empty


def test_every_layer_counts_and_a_crossed_polygon_is_repaired(tmp_path, truth):
    crossed = shapely.Polygon([(100, 100), (120, 120), (120, 100), (100, 120)])
    for layer, shape in [("a", SQUARE), ("b", crossed), ("c", shapely.Point(9, 9))]:
        saved(tmp_path / "a.gpkg", [shapely.transform(shape, truth.lonlat)], layer=layer)
    assert describe(FORMS["8-bit"](tmp_path, truth), aoi=tmp_path / "a.gpkg").area.area == pytest.approx(1800, abs=1)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda folder: folder / "none.gpkg", "no such file"),
        (lambda folder: folder / "a.tif", "no shapes"),
        (lambda folder: saved(folder / "a.geojson", []), "no polygon"),
        (lambda folder: saved(folder / "a.geojson", [shapely.Point(3, 43)]), "no polygon"),
        (lambda folder: saved(folder / "a.shp", [SQUARE], crs=None), "no CRS"),
        (lambda folder: saved(folder / "a.geojson", [shapely.box(5e5, 4e6, 6e5, 5e6)]), "not longitude, latitude"),
    ],
)
def test_a_bad_area_is_named(make, cause, tmp_path, truth):
    with pytest.raises(GeoshipError, match=cause):
        describe(FORMS["8-bit"](tmp_path, truth), aoi=make(tmp_path))


def test_labels_keep_their_columns_and_distant_ones_are_left_out(tmp_path, truth):
    labels = saved(tmp_path / "a.gpkg", [shapely.box(90, 0, 91, 1), None, shapely.transform(SQUARE, truth.lonlat)])
    frame = describe(FORMS["8-bit"](tmp_path, truth)).pixel_shapes(labels)
    assert frame["label"].tolist() == ["x"]
    assert frame.geometry.iloc[0].equals_exact(SQUARE, 1e-4)


def scl(folder, truth, cloud):
    product = forms.safe(folder, truth)
    path = next(product.rglob("R20m")) / f"{S2}_SCL_20m.jp2"
    coarse = replace(truth, grid=truth.grid @ Affine.scale(2))
    write(path, [np.where(cloud[::2, ::2], 9, 6).astype("uint8")], coarse, reversible=True, quality=100)
    return product


def udm2(folder, truth, cloud):
    write(
        folder / f"{PLANET}_3B_udm2.tif", np.array([~cloud, *[cloud & False] * 4, cloud, cloud, cloud], "uint8"), truth
    )
    return forms.planet(folder, truth)


def udm(folder, truth, cloud):
    write(folder / f"{PLANET}_3B_AnalyticMS_DN_udm.tif", [np.where(cloud, 2, 4).astype("uint8")], truth)
    return forms.planet(folder, truth)


def qa_pixel(folder, truth, cloud):
    write(folder / LANDSAT / f"{LANDSAT}_QA_PIXEL.TIF", [np.where(cloud, 22280, 21952).astype("uint16")], truth)
    return forms.landsat(folder, truth)


def stac_scl(folder, truth, cloud):
    path = forms.stac(folder, truth)
    write(folder / "classes.tif", [np.where(cloud, 8, 6).astype("uint8")], truth)
    item = json.loads(path.read_text())
    item["assets"]["scl"] = {"href": "classes.tif"}
    path.write_text(json.dumps(item))
    return path


@pytest.mark.parametrize("make", [scl, udm2, udm, qa_pixel, stac_scl])
def test_cloud_comes_from_the_products_mask_and_a_bright_ship_is_not_one(make, tmp_path, truth):
    cloud = truth.reflectance[0] > 0.2
    cloud[:110, :100] = True
    scene = describe(make(tmp_path, truth, cloud))
    assert in_cloud(scene, SHIPS).tolist() == [True, False, False]
    assert in_cloud(scene, np.empty((0, 2))).tolist() == []


def test_cloud_is_unknown_without_a_readable_mask(tmp_path, truth):
    assert in_cloud(describe(forms.planet(tmp_path, truth)), SHIPS) is None
    (tmp_path / f"{PLANET}_3B_udm2.tif").touch()
    assert in_cloud(describe(forms.planet(tmp_path, truth)), SHIPS) is None
