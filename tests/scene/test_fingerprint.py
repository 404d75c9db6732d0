import shutil
from dataclasses import replace

import pytest
import rasterio
from affine import Affine
from scene import forms
from scene.forms import FORMS, write

from geoship.scene import describe


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.tif", {}),
        ("a.tif", {"compress": "deflate", "tiled": True}),
        ("a.tif", {"compress": "deflate", "predictor": 2, "interleave": "band"}),
        ("a.tif", {"compress": "lzw"}),
        ("a.png", {}),
    ],
)
def test_any_changed_pixel_or_place_changes_it(name, options, tmp_path, truth):
    seen = {describe(write(tmp_path / name, truth.counts(), truth, **options)).fingerprint}
    for step in range(8):
        planes = truth.counts()
        planes[step % 3, 27 * step, 5] += 1
        seen.add(describe(write(tmp_path / name, planes, truth, **options)).fingerprint)
    for moved in (replace(truth, grid=truth.grid @ Affine.translation(0.1, 0)), replace(truth, crs="EPSG:32632")):
        seen.add(describe(write(tmp_path / name, truth.counts(), moved, **options)).fingerprint)
    assert len(seen) == 11


@pytest.mark.parametrize("form", ["VRT", "band folder", "STAC item"])
def test_it_covers_the_files_behind_a_scene(form, tmp_path, truth):
    before = describe(FORMS[form](tmp_path, truth)).fingerprint
    truth.reflectance[2, 100, 100] += 0.01
    assert describe(FORMS[form](tmp_path, truth)).fingerprint != before


@pytest.mark.parametrize("form", ["alpha", "internal mask", "external mask"])
def test_it_covers_masks(form, tmp_path, truth):
    path = FORMS[form](tmp_path, truth)
    before = describe(path).fingerprint
    with rasterio.open(path, "r+") as file:
        mask = file.read_masks(1)
        mask[150, 150] = 0
        file.write(mask, 4) if form == "alpha" else file.write_mask(mask)
    assert describe(path).fingerprint != before


def test_a_path_options_tags_and_overviews_do_not_change_it(tmp_path, truth):
    path = write(tmp_path / "a.tif", truth.counts(), truth, compress="deflate")
    copy = shutil.copy(path, tmp_path / "b.tif")
    with rasterio.open(copy, "r+") as file:
        file.build_overviews([2])
        file.update_tags(note="checked")
    assert describe(copy, bands=(3, 2, 1)).fingerprint == describe(path).fingerprint


def test_a_product_is_the_same_scene_zipped(tmp_path, truth):
    product = forms.safe(tmp_path, truth)
    assert describe(forms.archived(product, "zip")).fingerprint == describe(product, bands=(2, 3, 4)).fingerprint
