"""Metadata that is wrong is passed over where the pixels can do without it, and named where they cannot."""

import json

import pytest
from scene import forms

from geoship.errors import GeoshipError
from geoship.scene import describe


def changed(folder, pattern, old, new):
    path = next(folder.rglob(pattern))
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def level_1(folder, truth):
    return forms.landsat(folder, truth, forms.LANDSAT.replace("L2SP", "L1TP"))


@pytest.mark.parametrize(
    ("form", "pattern", "old", "new"),
    [
        (level_1, "*MTL.txt", "30.0", "inf"),
        (forms.planet, "*.xml", "2e-05", "2.0.5"),
        (forms.stac, "*.json", "-0.1", "1e300"),
        (forms.stac, "*.json", "0.0001", "9" * 400),
    ],
    ids=["sun", "coefficient", "offset", "scale"],
)
def test_impossible_units_are_estimated_instead(form, pattern, old, new, tmp_path, truth):
    source = form(tmp_path, truth)
    changed(tmp_path, pattern, old, new)
    assert "estimated" in describe(source).scaling


def test_numbers_in_quotes_are_units_too(tmp_path, truth):
    item = forms.stac(tmp_path, truth)
    changed(tmp_path, "*.json", "0.0001", '"0.0001"')
    assert "the STAC item" in describe(item).scaling


@pytest.mark.parametrize(
    "new", ["DATE_ACQUIRED = 9999-12-31", "DATE_ACQUIRED " * 100_000], ids=["the end of time", "a name with no value"]
)
def test_an_impossible_time_is_unknown(new, tmp_path, truth):
    source = forms.landsat(tmp_path, truth)
    changed(tmp_path, "*MTL.txt", "DATE_ACQUIRED = 2024-05-01", new + "\n:")
    assert describe(source).acquired is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Feature"', "[" * 500_000, "not a STAC item"),
        ("an-item", r"\ud800", "not a STAC item"),
        ("red.tif", "a" * 300 + ".tif", "no such file"),
        ('red.tif"', 'red.tif", "eo:bands": ' + json.dumps([{"name": "nir"}, {"name": "red"}]), "no band 2"),
    ],
    ids=["nesting", "half a character", "long link", "missing band"],
)
def test_a_faulty_item_gets_one_line(old, new, message, tmp_path, truth):
    item = forms.stac(tmp_path, truth)
    changed(tmp_path, "*.json", old, new)
    with pytest.raises(GeoshipError, match=message):
        describe(item)


def test_metadata_that_gdal_stumbles_on_after_opening(tmp_path, truth):
    source = forms.worldview(tmp_path, truth)
    changed(tmp_path, "*.IMD", "2024", "20240")
    with pytest.raises(GeoshipError, match=r"order.TIF: it, or the metadata beside it, is corrupt"):
        describe(source)


def test_a_zip_with_a_password(tmp_path, truth):
    archive = forms.archived(forms.landsat(tmp_path, truth), "zip")
    content = archive.read_bytes()
    entry = content[content.rindex(b"PK\x01\x02") :][:8]
    archive.write_bytes(content.replace(entry + b"\0", entry + b"\x01"))
    with pytest.raises(GeoshipError, match=r"order.zip: .*password"):
        describe(archive)
