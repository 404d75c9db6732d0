from pathlib import Path

import pytest
from scene import forms
from scene.forms import LANDSAT, PLANET, write

from geoship.errors import GeoshipError
from geoship.scene import describe, find_scenes


def names(*inputs):
    return [Path(scene).name for scene in find_scenes(inputs)]


def test_a_folder_gives_each_scene_once_and_no_sidecar(tmp_path, truth):
    safe = forms.safe(tmp_path / "2024", truth)
    forms.landsat(tmp_path, truth)
    planet = forms.planet(tmp_path, truth)
    for name in [f"{PLANET}_3B_udm2.tif", "a_thumb.png", ".hidden.tif", "port.TIF", "notes.txt", "ships.gpkg"]:
        (tmp_path / name).touch()
    expected = sorted([safe.name, f"{LANDSAT}_SR_B4.TIF", planet.name, "port.TIF"])
    assert sorted(names(tmp_path)) == sorted(names(tmp_path, planet, safe)) == expected
    with pytest.raises(GeoshipError, match="holds 4 scenes"):
        describe(tmp_path)


@pytest.mark.parametrize("make", [forms.landsat, forms.band_folder, forms.safe])
def test_a_products_files_as_a_shell_lists_them_are_one_scene(make, tmp_path, truth):
    product = make(tmp_path, truth)
    [scene] = find_scenes(sorted(product.iterdir()))
    assert describe(scene).fingerprint == describe(product).fingerprint


def test_sheets_named_like_bands_stay_scenes(tmp_path, truth):
    for name in ["sheet_B2.tif", "sheet_B3.tif", "sheet_B4.tif"]:
        write(tmp_path / name, truth.byte, truth)
    assert len(names(tmp_path)) == 3
    assert describe(tmp_path / "sheet_B4.tif").bands.startswith("1,2,3")


def test_an_archive_of_several_scenes(tmp_path, truth):
    for name in ["a.tif", "b.tif"]:
        write(tmp_path / "order" / name, truth.byte, truth)
    scenes = find_scenes([forms.archived(tmp_path / "order", "zip")])
    assert [describe(scene).name for scene in scenes] == ["a.tif", "b.tif"]


def test_globs_odd_names_and_missing_files(tmp_path, monkeypatch, truth):
    monkeypatch.chdir(tmp_path)
    for name in ["a.tif", "deep/er/b.tif", "c [1] #é?.tif"]:
        write(tmp_path / name, truth.byte, truth)
    assert names("**/?.tif", "c [1] #é?.tif", "none*.tif") == ["a.tif", "b.tif", "c [1] #é?.tif", "none*.tif"]
    assert describe("c [1] #é?.tif").source == str(tmp_path / "c [1] #é?.tif")


def test_a_list_as_people_save_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lists").mkdir()
    for name in ["lists/near it.tif", "here.tif"]:
        (tmp_path / name).touch()
    text = '\ufeff# May\r\n"near it.tif" \r\n\r\nhere.tif\r\nhttps://host/a.tif?sig=1\r\n'
    (tmp_path / "lists/all.txt").write_bytes(text.encode())
    expected = [str(tmp_path / "lists/near it.tif"), str(tmp_path / "here.tif"), "https://host/a.tif?sig=1"]
    assert find_scenes(["lists/all.txt"]) == expected
    (tmp_path / "lists/all.txt").write_text(text, "utf-16")
    with pytest.raises(GeoshipError, match="UTF-8"):
        find_scenes(["lists/all.txt"])


@pytest.mark.parametrize("text", ["harbor.tif", "Notes on the survey. " * 30])
def test_a_text_file_that_lists_no_file_is_named(text, tmp_path):
    (tmp_path / "notes.txt").write_text(text)
    with pytest.raises(GeoshipError, match=r"notes\.txt: none of its lines"):
        find_scenes([tmp_path / "notes.txt"])
