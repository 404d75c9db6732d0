import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from affine import Affine
from scene import forms
from scene.forms import FORMS, write


def test_it_says_what_detect_would_do(run, tmp_path, truth):
    product = forms.safe(tmp_path, truth)
    said = json.loads(run("inspect", product, "--json").out)
    assert (said["sensor"], said["acquired"], said["tiles"]) == ("Sentinel-2", "2024-05-01T11:08:38Z", 1)
    assert said["gsd_m"] == pytest.approx(10, abs=0.01)
    np.testing.assert_allclose(said["centre"], truth.lonlat([(120, 110)])[0], atol=1e-5)
    assert "1000 to 4000 (reflectance 0 to 0.3: the product's metadata)" in run("inspect", product).out


def test_it_says_why_detect_would_stop(run, tmp_path, truth):
    result = run("inspect", write(tmp_path / "a.tif", truth.byte, replace(truth, grid=truth.grid @ Affine.scale(9))))
    assert result.status == 0
    assert "would stop: its 90 m pixels are too coarse" in result.out
    bare = write(tmp_path / "b.tif", truth.byte, replace(truth, crs=None))
    assert json.loads(run("inspect", bare, "--json").out, parse_constant=pytest.fail)["gsd_m"] is None


def test_the_preview_has_the_networks_pixels_and_is_clear_elsewhere(run, tmp_path, truth):
    assert run("inspect", FORMS["NaN"](tmp_path, truth), "--preview", tmp_path / "p.png").status == 0
    picture = cv2.imread(str(tmp_path / "p.png"), cv2.IMREAD_UNCHANGED)
    assert np.abs(picture[70:, 70:, 2::-1].astype(int) - truth.byte.transpose(1, 2, 0)).max() <= 1
    assert (picture[0, 0, 3], picture[99, 99, 3]) == (0, 255)


def test_a_preview_never_replaces_the_scene_and_owns_up_to_damage(run, tmp_path, truth):
    path = forms.world_file(tmp_path, truth)
    content = path.read_bytes()
    assert run("inspect", path, "--preview", path).status == 2
    assert path.read_bytes() == content
    path.write_bytes(content[: len(content) // 2])
    result = run("inspect", path, "--preview", tmp_path / "p.png")
    assert (result.status, "truncated" in result.err) == (1, True)
