import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
from rasterio.env import get_gdal_config
from rasterio.windows import Window
from scene.forms import FORMS, write
from scene.looking import whole

from geoship.errors import GeoshipError, UnreadableError
from geoship.scene import Reader, describe
from geoship.scene.stack import Stack

TILED = {"tiled": True, "blockxsize": 128, "blockysize": 128, "compress": "deflate"}


@pytest.fixture
def noise():
    return np.random.default_rng(0).integers(20, 200, (3, 512, 384), "uint8")


@pytest.mark.parametrize("form", ["reflectance + 1000", "alpha", "oblong pixels", "PNG and world file", "band folder"])
def test_windows_agree_with_the_whole(form, tmp_path, truth):
    scene = describe(FORMS[form](tmp_path, truth))
    everything = whole(scene).rgb
    with Reader(scene) as reader:
        for window in [Window(33, 47, 101, 59), Window(0, 0, 1, 1), Window(scene.width - 7, scene.height - 9, 7, 9)]:
            rgb = reader.read(window).rgb
            assert rgb.flags.c_contiguous
            assert np.abs(rgb - everything[window.toslices()].astype(int)).max() <= (4 if "oblong" in form else 0)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_a_window_of_many_pieces(dtype, tmp_path, truth, noise):
    planes = np.tile(noise, (1, 3, 4))
    scene = describe(write(tmp_path / "a.tif", planes.astype(dtype), truth, tiled=True))
    with Reader(scene) as reader:
        assert (reader.read(Window(5, 9, 1500, 1400)).rgb == planes[:, 9:1409, 5:1505].transpose(1, 2, 0)).all()


def test_shrinking_takes_means_and_is_valid_only_where_all_is(tmp_path, truth):
    scene = describe(FORMS["alpha"](tmp_path, truth))
    full, small = whole(scene), whole(scene, 4)
    assert small.rgb.shape == (73, 78, 3)
    valid = full.valid[:288, :308].reshape(72, 4, 77, 4).all(axis=(1, 3))
    means = full.rgb[:288, :308].reshape(72, 4, 77, 4, 3).mean(axis=(1, 3))
    assert (small.valid[:72, :77] == valid).all()
    assert np.abs(small.rgb[:72, :77] - means)[valid].max() <= 0.5


@pytest.mark.parametrize(
    ("name", "options", "sequential"),
    [
        ("a.tif", TILED, False),
        ("a.tif", {"blockysize": 1, "compress": "deflate"}, False),
        ("a.tif", {"blockysize": 2048, "compress": "deflate"}, True),
        ("a.jpg", {}, True),
        ("a.png", {}, True),
    ],
)
def test_which_files_are_decoded_from_the_top(name, options, sequential, tmp_path, truth):
    path = write(tmp_path / name, np.full((3, 2048, 600), 9, "uint8"), truth, **options)
    rasterio.shutil.copy(path, tmp_path / "a.vrt", driver="VRT")
    assert describe(path).sequential == describe(tmp_path / "a.vrt").sequential == sequential


def assert_damage_is_owned_up_to(path, good):
    patch = whole(describe(path))
    lost = np.zeros(good.shape[:2], bool)
    for window in patch.unreadable:
        lost[window.toslices()] = True
    assert (patch.valid == ~lost).all()
    assert (patch.rgb == good * ~lost[..., None]).all()
    return lost


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.tif", TILED),
        ("a.tif", {}),
        ("a.tif", {"compress": "lzw"}),
        ("a.tif", {"compress": "jpeg", "tiled": True, "blockxsize": 128, "blockysize": 128}),
        ("a.jpg", {}),
        ("a.png", {}),
        ("a.jp2", {"blockxsize": 128, "blockysize": 128}),
    ],
)
def test_a_truncated_file_never_passes_as_sea(name, options, tmp_path, truth, noise):
    path = tmp_path / name
    rasterio.shutil.copy(write(tmp_path / "whole.tif", noise, truth), path, **options)
    good = whole(describe(path)).rgb
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    lost = assert_damage_is_owned_up_to(path, good)
    assert lost[-100:].all()
    assert not lost[:200].any()


@pytest.mark.parametrize("compress", ["deflate", "jpeg"])
def test_a_corrupt_block_costs_only_itself(compress, tmp_path, truth, noise):
    path = write(tmp_path / "a.tif", noise, truth, **TILED | {"compress": compress})
    good = whole(describe(path)).rgb
    with rasterio.open(path) as file:
        offset = int(file.get_tag_item("BLOCK_OFFSET_1_2", "TIFF", 1))
    with path.open("r+b") as stream:
        stream.seek(offset + 2000)
        stream.write(b"\xff\xd9" * 200)
    lost = assert_damage_is_owned_up_to(path, good)
    assert lost[256:384, 128:256].all()
    assert lost.sum() == 128 * 128


@pytest.mark.parametrize("form", ["reflectance", "zipped SAFE"])
def test_a_file_cut_before_it_opens_is_named_as_truncated(form, tmp_path, truth):
    path = FORMS[form](tmp_path, truth)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(UnreadableError, match="truncated"):
        describe(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.tif", None, "no such file"),
        ("a.json", None, "no such file"),
        ("a.tif", "", "not a raster"),
        ("a.tif", "<html>Please log in</html>", "not a raster"),
        ("a.json", '{"type": "FeatureCollection"}', "not a STAC item"),
        ("a.json", '{"id": 1,}', "not valid JSON.*line 1"),
        ("a.vrt", "<VRTDataset><", "not valid XML"),
        ("a.vrt", "<VRTDataset><SourceFilename>gone.tif</SourceFilename></VRTDataset>", "gone.tif does not exist"),
        (
            "a.vrt",
            '<VRTDataset><SourceFilename relativeToVRT="1">a.vrt</SourceFilename></VRTDataset>',
            "its own source",
        ),
    ],
)
def test_bad_input_is_one_line_that_names_the_file(name, content, cause, tmp_path):
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises(GeoshipError, match=rf"^\S*{name}: .*{cause}.*$") as caught:
        describe(tmp_path / name)
    assert caught.value.exit_code == 2


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
def test_a_header_that_claims_too_much_is_refused(tmp_path):
    (tmp_path / "a.vrt").write_text(
        '<VRTDataset rasterXSize="2000000000" rasterYSize="2000000000"><VRTRasterBand dataType="UInt16"/></VRTDataset>'
    )
    with pytest.raises(GeoshipError, match="over the limit"):
        describe(tmp_path / "a.vrt", gsd=1)


def test_describing_decodes_a_small_part_and_finds_a_lone_picture(tmp_path, truth, monkeypatch):
    decoded, read = [], Stack.read
    monkeypatch.setattr(Stack, "read", lambda s, w, *out: decoded.append(w.width * w.height) or read(s, w, *out))
    monkeypatch.setattr("geoship.scene.sampling.DECODED_PX", 2**17)
    planes = np.tile(truth.counts(offset=1000), (1, 9, 9))
    assert describe(write(tmp_path / "a.tif", planes, truth, nodata=0, tiled=True)).scaling.startswith("1000 to 4000")
    assert sum(decoded) < 0.05 * planes[0].size
    planes[:, 220:], planes[:, :, 240:] = 0, 0
    assert describe(write(tmp_path / "b.tif", planes, truth, nodata=0, tiled=True)).scaling.startswith("1000 to 4000")


def test_the_little_land_of_a_compressed_scene_is_sampled(tmp_path, truth, monkeypatch):
    monkeypatch.setattr("geoship.scene.sampling.DECODED_PX", 2**17)
    planes = np.tile(truth.counts(65535 / 0.4)[:, :50], (1, 30, 6))
    planes[:, :256, :256] = np.random.default_rng(0).integers(9000, 50000, (3, 256, 256))
    scene = describe(write(tmp_path / "a.tif", planes, truth, tiled=True, compress="deflate"))
    assert 45000 < scene.recipe.levels.white < 50000


def test_a_cog_is_sampled_from_its_overviews(tmp_path, truth, monkeypatch):
    monkeypatch.setattr("geoship.scene.sampling.OVERVIEW_PX", 128)
    monkeypatch.setattr("geoship.scene.sampling._cells", None)
    planes = np.tile(truth.counts(offset=1000), (1, 3, 3))
    path = write(tmp_path / "a.tif", planes, truth, driver="COG", blocksize=128, compress="none", nodata=0)
    assert describe(path).scaling.startswith("1000 to 4000")


def test_a_reader_passes_between_threads_and_gives_the_cache_back(tmp_path, truth):
    scene, usual = describe(FORMS["8-bit"](tmp_path, truth)), get_gdal_config("GDAL_CACHEMAX")
    with Reader(scene) as reader, ThreadPoolExecutor(1) as pool:
        assert get_gdal_config("GDAL_CACHEMAX") == 2**24
        assert (pool.submit(reader.read, Window(0, 0, 9, 9)).result().rgb[..., 0] == truth.byte[0, :9, :9]).all()
    assert get_gdal_config("GDAL_CACHEMAX") == usual > 2**24


def test_a_plain_scene_needs_no_heavy_library(tmp_path, truth):
    code = (
        "import sys; from geoship.scene import describe; describe(sys.argv[1]).to_lonlat([0, 0]); print(*sys.modules)"
    )
    path = FORMS["reflectance"](tmp_path, truth)
    modules = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, check=True).stdout
    assert {"pyproj", "geopandas", "pandas", "pyogrio", "rasterio"} & set(modules.split()) == {"rasterio"}


def test_gdal_does_not_print_what_it_thinks_of_an_odd_tiff(tmp_path, truth, capfd):
    path = write(tmp_path / "odd.tif", truth.byte, truth)
    # Three samples that are said to be grey, with no tag for the other two.
    photometric = b"\x06\x01\x03\0\x01\0\0\0"
    assert photometric + b"\x02" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(photometric + b"\x02", photometric + b"\x01"))
    describe(path)
    assert capfd.readouterr().err == ""
