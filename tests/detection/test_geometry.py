"""Ships are found once and in the right place, wherever the tiles fall."""

import weakref

import geopandas
import numpy as np
import pytest
import shapely
from affine import Affine
from detection.blobs import UTM, boxes_of, fleet, in_order, rows, sea, write
from rasterio.transform import from_origin

from geoship.detection import devices, pixels
from geoship.detection.threads import Threads
from geoship.models import load_model
from geoship.output import read_layer
from geoship.passes import plan_passes
from geoship.tiling import plan_tiles


def seams(model, side, gsd=10):
    """Where the cores of the finest pass meet."""
    passes = plan_passes(load_model(model).card, side, side, gsd)
    return sorted({tile.core.left for tile in plan_tiles(passes, side, side, gsd) if tile.scale == passes[0]})[1:]


def assert_found(ships, path, expected, within=0.01):
    assert len(ships) == len(expected)
    np.testing.assert_allclose(boxes_of(ships, path), in_order(expected), atol=within, rtol=0)


@pytest.mark.parametrize("length", [4, 46])
@pytest.mark.parametrize(("dx", "dy"), [(1, 0), (0, 1), (1, 1), (1, -1)], ids=["across", "down", "corner", "corner2"])
def test_a_ship_slid_over_a_seam_or_a_corner_is_reported_once(tmp_path, model, detect, length, dx, dy):
    # A scene has so many corners that each can hold the ship at another pixel of its way, from one tile to the next.
    side = 2368
    corners = [(x, y) for x in seams(model, side) for y in seams(model, side)]
    slides = range(-58, 59)
    assert len(corners) >= len(slides)
    width, height = (3, length) if (dx, dy) in [(0, 1), (1, -1)] else (length, 3)
    ships = []
    for (x, y), slide in zip(corners, slides, strict=False):
        left, top = x + (slide * dx if dx else 90) - width // 2, y + (slide * dy if dy else 90) - height // 2
        ships.append((left, top, left + width, top + height))
    path = write(tmp_path / "scene.tif", sea(side, side, ships))
    assert_found(detect(path), path, ships)


def test_two_tiles_that_each_place_a_ship_in_the_other_do_not_lose_it(tmp_path, model, detect, detector, monkeypatch):
    def outwards(tile, min_score, measure=detector._detect):
        hulls = measure(tile, min_score)
        return hulls.moved(np.sign(hulls.x - tile.shape[1] / 2) * 2, 0)

    monkeypatch.setattr(detector, "_detect", outwards)
    (seam,) = seams(model, 400)
    assert len(detect(write(tmp_path / "scene.tif", sea(400, 400, [(seam - 15, 50, seam + 15, 56)])))) == 1


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        (UTM, from_origin(500_000, 5_000_000, 10, 10)),
        ("EPSG:4326", from_origin(103.8, 1.2, 9e-5, 9e-5)),
        ("EPSG:4326", from_origin(24.9, 60.1, 9e-5, 9e-5)),
        ("EPSG:3857", from_origin(450_000, 6_800_000, 16, 16)),
        (UTM, from_origin(500_000, 5_000_000, 10, 10) * Affine.rotation(31)),
    ],
    ids=["utm", "degrees", "degrees-60-north", "web-mercator", "rotated"],
)
def test_polygons_land_within_half_a_pixel(tmp_path, detect, crs, transform):
    ships = [(left - left % 2, top, right - right % 2, bottom) for left, top, right, bottom in fleet(700, 500)]
    path = write(tmp_path / "scene.tif", sea(700, 500, ships), crs=crs, transform=transform)
    assert_found(detect(path), path, ships, within=0.5)


def test_workers_chunks_and_batches_do_not_change_the_ships(tmp_path, detect, detector, monkeypatch):
    path = write(tmp_path / "scene.tif", sea(900, 800, fleet(900, 800)), gsd=3)
    alone = detect(path, workers=1)
    assert_found(alone, path, fleet(900, 800))
    assert rows(detect(path, workers=2)) == rows(detect(path, workers=5)) == rows(alone)

    monkeypatch.setattr(Threads, "chunk_tiles", (2, 2))
    monkeypatch.setattr(devices.Detectors, "batch_size", 3)
    assert rows(detect(path)) == rows(alone)
    assert max(map(len, detector.calls)) == 3


@pytest.mark.parametrize("chunk_tiles", [(16, 64), (8, 8)])
def test_a_400_m_ship_at_30_cm_is_whole_across_chunks(tmp_path, detect, monkeypatch, chunk_tiles):
    monkeypatch.setattr(Threads, "chunk_tiles", chunk_tiles)
    ships = [(100 + 310 * step, 96 + 288 * step, 1433 + 310 * step, 288 + 288 * step) for step in range(5)]
    boats = [(2900, 100, 2930, 110), (200, 1300, 400, 1340)]
    path = write(tmp_path / "scene.tif", sea(3001, 1603, ships + boats), gsd=0.3)
    found = detect(path)
    assert_found(found, path, ships + boats, within=16.01)  # Half a pixel of the coarsest pass.
    assert sorted(found.length_m) == pytest.approx([9, 60, *[400] * 5], rel=0.025)


@pytest.mark.parametrize("layout", [{}, {"tiled": False, "blockysize": 4}], ids=["tiled", "striped"])
def test_each_pixel_is_decoded_once_for_all_passes(tmp_path, detect, reads, layout):
    detect(write(tmp_path / "scene.tif", sea(1100, 900), gsd=0.5, **layout), workers=3)
    times = np.zeros((900, 1100), int)
    for _, window in reads:
        times[window.toslices()] += 1
    assert (times == 1).all()


def test_a_jpeg_is_read_once_from_the_top_by_one_reader(tmp_path, detect, reads):
    path = write(tmp_path / "scene.jpg", sea(900, 1200, fleet(900, 1200)), gsd=3)
    assert_found(detect(path, workers=4), path, fleet(900, 1200))
    assert len({reader for reader, _ in reads}) == 1
    assert [row for _, window in reads for row in range(*window.toranges()[0])] == list(range(1200))


@pytest.mark.parametrize("name", ["tiled.tif", "striped.tif", "scene.jpg"])
def test_the_pixels_held_do_not_grow_with_the_scene(tmp_path, detect, monkeypatch, name):
    held, rows_held, read = weakref.WeakValueDictionary(), [], pixels.Readers.read

    def spy(self, cell, shrink):
        piece = read(self, cell, shrink)
        held[cell] = piece.rgb
        rows_held.append(sum(rgb.size for rgb in list(held.values())) / (3 * 800))
        return piece

    monkeypatch.setattr(pixels.Readers, "read", spy)
    detect(write(tmp_path / name, sea(800, 8000), **{"tiled": False} if name == "striped.tif" else {}), workers=2)
    assert 256 <= max(rows_held) < 2000


def test_nodata_is_skipped_flagged_and_left_out_of_the_footprint(tmp_path, detect, detector):
    inside, by_nodata, by_edge = (100, 100, 130, 106), (269, 300, 299, 306), (0, 400, 30, 406)
    scene = sea(900, 600, [inside, by_nodata, by_edge, (100, 500, 140, 512)])
    scene[:, :, 300:] = 0
    scene[:, 503:509, 116:124] = 0
    path = write(tmp_path / "scene.tif", scene, nodata=0)
    found = detect(path, tmp_path / "ships.gpkg")

    assert_found(found, path, [inside, by_nodata, by_edge])
    assert found.sort_values("lat", ascending=False).at_edge.tolist() == [False, True, True]
    assert len(detector.calls) == 2 * 3  # Of 5 x 3 tiles.
    footprint = read_layer(tmp_path / "ships.gpkg", "scenes")
    np.testing.assert_allclose(boxes_of(footprint, path), [(0, 0, 300, 600)], atol=4.01)
    assert footprint.to_crs(UTM).area[0] == pytest.approx(3000 * 6000, rel=0.02)


def test_a_scene_of_nodata_has_no_ships_and_no_footprint(tmp_path, detect, detector):
    found = detect(write(tmp_path / "scene.tif", sea(400, 400) * 0, nodata=0), tmp_path / "ships.gpkg")
    assert (len(found), detector.calls) == (0, [])
    assert read_layer(tmp_path / "ships.gpkg", "scenes").geometry.tolist() == [None]


def test_only_the_area_of_interest_is_decoded_and_reported(tmp_path, detect, reads):
    path = write(tmp_path / "scene.tif", sea(1500, 1500, fleet(1500, 1500)))
    area = shapely.Polygon([(501_000, 4_999_000), (504_000, 4_999_000), (501_000, 4_996_000)])
    geopandas.GeoSeries([area], crs=UTM).to_file(tmp_path / "aoi.gpkg")
    found = detect(path, tmp_path / "ships.gpkg", aoi=tmp_path / "aoi.gpkg")

    wanted = [box for box in fleet(1500, 1500) if min(box[0] + 10, box[1] + 2.5) > 100 and box[0] + box[1] + 12.5 < 500]
    assert_found(found, path, wanted)
    assert sum(window.width * window.height for _, window in reads) < 1500**2 / 4
    assert read_layer(tmp_path / "ships.gpkg", "scenes").to_crs(UTM).area[0] == pytest.approx(area.area, rel=0.01)
