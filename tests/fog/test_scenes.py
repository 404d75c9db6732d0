import cv2
import numpy as np
import PIL.Image
import pytest
import rasterio
import rasterio.shutil
from labelled import UTM, geotiff, put, refused, speckle
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp

import geoship
from geoship.datasets import read_image
from geoship.fogging import rasters

TILED = {"tiled": True, "blockxsize": 64, "blockysize": 64}


@pytest.fixture
def fogged(run, tmp_path):
    def fogged(source, *options, name="fog.tif"):
        result = run("fogify", source, "-o", tmp_path / name, *options)
        assert result.status == 0, result.err
        return rasterio.open(tmp_path / name)

    return fogged


@pytest.mark.parametrize(("dtype", "nodata"), [("u1", 0), ("u2", 0), ("i2", -9999), ("f4", np.nan)])
@pytest.mark.parametrize("layout", [TILED | {"compress": "deflate", "predictor": 2}, {"interleave": "band"}])
def test_a_scene_in_windows_equals_the_whole_array(fogged, tmp_path, monkeypatch, dtype, nodata, layout):
    monkeypatch.setattr(rasters, "SLAB_BYTES", 50_000)
    bands = speckle(3, 270, 300, dtype=dtype)
    bands[:, :70, :90] = nodata
    source = geotiff(tmp_path / "scene.tif", bands, nodata=nodata, **layout)
    with fogged(source, "--seed", 3) as new, rasterio.open(source) as old:
        whole = geoship.fogify(bands.transpose(1, 2, 0), 3, nodata=nodata, name="scene.tif")
        assert np.array_equal(new.read().transpose(1, 2, 0), whole, equal_nan=True)
        assert np.array_equal(new.read_masks(), old.read_masks())
        assert not np.array_equal(new.read(), bands, equal_nan=True)
        assert str(new.profile) == str(old.profile)


def test_all_that_a_file_says_of_itself_survives(fogged, tmp_path):
    bands, mask = speckle(4, 80, 90, top=3000, dtype="u2"), np.full((80, 90), 255, np.uint8)
    mask[:20] = 0
    source = geotiff(tmp_path / "scene.tif", bands, tags={"SENSOR": "mine", "AREA_OR_POINT": "Point"}, **TILED)
    with rasterio.open(source, "r+") as file:
        file.write_mask(mask)
        file.descriptions, file.scales = ("red", "green", "blue", "SCL"), (2, 2, 2, 1)
        file.update_tags(2, WAVELENGTH="560", STATISTICS_MEAN="5")
        file.update_tags(ns="IMAGERY", CLOUDCOVER="3")
        file.build_overviews([2])
    with fogged(source) as new, rasterio.open(source) as old:
        for name in ("crs", "transform", "descriptions", "scales", "colorinterp", "mask_flag_enums"):
            assert getattr(new, name) == getattr(old, name)
        assert (new.tags(), new.tags(ns="IMAGERY")) == (old.tags(), {"CLOUDCOVER": "3"})
        assert (new.tags(2), new.overviews(1)) == ({"WAVELENGTH": "560"}, [2])
        assert np.array_equal(new.dataset_mask(), mask)
        assert np.array_equal(new.read()[:, :20], bands[:, :20])
        assert np.array_equal(new.read(4), bands[3])
        assert (new.read(1)[20:] != bands[0, 20:]).mean() > 0.9


def test_alpha_and_control_points_survive(fogged, tmp_path):
    bands = speckle(4, 40, 40)
    bands[3, :10] = 0
    points = [GroundControlPoint(row, column, 4e5 + column, 48e5 - row) for row in (0, 40) for column in (0, 40)]
    with fogged(geotiff(tmp_path / "scene.tif", bands, transform=None, gcps=points, alpha="yes")) as new:
        assert new.colorinterp[3] == ColorInterp.alpha
        assert ([point.x for point in new.gcps[0]], new.gcps[1]) == ([point.x for point in points], UTM)
        assert np.array_equal(new.read(4), bands[3])
        assert np.array_equal(new.read()[:, :10], bands[:, :10])


def test_fog_over_sea_is_bright_where_the_units_are_known(fogged, tmp_path):
    source = geotiff(tmp_path / "sea.tif", speckle(3, 40, 40, top=20, dtype="u2") + 400)
    with rasterio.open(source, "r+") as file:
        file.scales = (1e-4,) * 3
    with fogged(source, "--beta", 50, "--light", 0.9) as new:
        assert (new.read() == 2700).all()


def test_a_georeferenced_png_keeps_its_place(fogged, tmp_path):
    rasterio.shutil.copy(geotiff(tmp_path / "a.tif", speckle(3, 40, 40)), tmp_path / "a.png", driver="PNG")
    with fogged(tmp_path / "a.png", name="out/b.png") as new, rasterio.open(tmp_path / "a.png") as old:
        assert (new.driver, new.crs, new.transform) == ("PNG", UTM, old.transform)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["b.png", "b.png.aux.xml"]


@pytest.mark.parametrize(("bands", "dtype"), [((), "u1"), ((3,), "u1"), ((4,), "u1"), ((3,), "u2")])
def test_a_lone_picture_is_always_fogged_and_keeps_its_type(run, tmp_path, bands, dtype):
    clear = speckle(50, 70, *bands, dtype=dtype)
    assert run("fogify", put(tmp_path / "a.png", clear), "-o", tmp_path / "b.png", "--share", 0).status == 0
    assert np.array_equal(cv2.imread(tmp_path / "b.png", cv2.IMREAD_UNCHANGED), geoship.fogify(clear, name="a.png"))


def test_a_photograph_on_its_side_stays_so(run, tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(speckle(30, 50, 3)).save(tmp_path / "a.jpg", exif=exif)
    run("fogify", tmp_path / "a.jpg", "-o", tmp_path / "b.jpg")
    assert read_image(tmp_path / "b.jpg").shape == read_image(tmp_path / "a.jpg").shape == (50, 30, 3)


def test_the_preview_thickens_from_panel_to_panel(run, tmp_path):
    assert (
        run("fogify", put(tmp_path / "a.png", speckle(99, 99, 3, top=9)), "--preview", tmp_path / "p.png").status == 0
    )
    panels = [panel for row in np.vsplit(read_image(tmp_path / "p.png"), 2) for panel in np.hsplit(row, 4)]
    middles = [panel[100:300, 100:300].mean() for panel in panels]
    assert middles[0] < 9
    assert (np.diff(middles) > 10).all()


@pytest.mark.parametrize("name", ["scene.tif", "chip.jpg", "chip.png"])
def test_a_truncated_file_is_named_and_leaves_nothing(run, tmp_path, name):
    source = tmp_path / name
    whole = geotiff(source, speckle(3, 200, 200)) if name == "scene.tif" else put(source, speckle(200, 200, 3))
    source.write_bytes(whole.read_bytes()[:9000])
    result = run("fogify", source, "-o", tmp_path / "new" / name)
    assert result.status
    assert result.err.startswith(f"geoship: {source}: ")
    assert list(tmp_path.iterdir()) == [source]


def test_nothing_is_replaced_unasked_and_the_input_never(run, tmp_path):
    source, old = put(tmp_path / "a.png", speckle(9, 9)), put(tmp_path / "b.png", "mine")
    assert refused(run("fogify", source, "-o", old), "b.png", "--overwrite")
    assert refused(run("fogify", source, "-o", source, "--overwrite"), "never changed")
    assert refused(run("fogify", source, "-o", tmp_path / "b.txt"), "format")
    assert refused(run("fogify", source), "-o OUTPUT")
    assert old.read_text() == "mine"
    assert run("fogify", source, "-o", old, "--overwrite").status == 0
