import json
import os
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from results import FLEET, save, sql, write_scene

PYTHON = os.environ.get("QGIS_PYTHON", "/usr/bin/python3")
"""The interpreter that QGIS was built for, which is seldom the project's."""


def has(path, colour, around=(420, 420), reach=420):
    x, y = map(int, around)
    pixels = cv2.imread(str(path))[y - reach : y + reach, x - reach : x + reach, ::-1].astype(int)
    return bool((np.abs(pixels - list(bytes.fromhex(colour))).max(axis=2) < 25).any())


def needs(module):
    if not Path(PYTHON).exists() or subprocess.run([PYTHON, "-c", f"import {module}"], capture_output=True).returncode:
        pytest.skip("needs QGIS: apt-get install --no-install-recommends python3-qgis qgis-providers python3-gdal")


def test_gdals_checker_finds_that_the_specification_is_kept(tmp_path):
    needs(checker := "osgeo_utils.samples.validate_gpkg")
    save(tmp_path / "ships.gpkg", write_scene(tmp_path / "scene.tif"))
    subprocess.run([PYTHON, "-m", checker, "--extra", "--warning-as-error", tmp_path / "ships.gpkg"], check=True)


def test_qgis_styles_the_result_and_its_edits_survive(tmp_path):
    needs("qgis")
    path, scene = tmp_path / "ships.gpkg", write_scene(tmp_path / "scene.tif")
    save(path, scene, score=[0.9, 0.6, 0.45, 0.9], at_edge=[False, False, False, True])
    command = [PYTHON, Path(__file__).with_name("in_qgis.py"), path, scene.source, tmp_path]
    home = {"QT_QPA_PLATFORM": "offscreen", "HOME": str(tmp_path), "PATH": os.defpath}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=home) as qgis:
        form = json.loads(qgis.stdout.readline())
        # QGIS has the file open, in the middle of an edit.
        save(path, scene, [*FLEET, [180, 20, 10, 3, 0]], settings='{"min_score": 0.1}', overwrite=True)
        assert qgis.communicate("\n")[0].split() == ["5"]

    assert form["widget"] == "ValueMap"
    assert [value for choice in form["choices"] for value in choice.values()] == ["unreviewed", "ship", "not_ship"]
    for (x, y, *_), colour in zip(FLEET, ["ffe433", "ffa62b", "e0703a"], strict=False):
        assert has(tmp_path / "near.png", colour, (20 + 4 * x, 20 + 4 * y), 30)
    assert not has(tmp_path / "near.png", "ffe433", (20 + 4 * 60, 20 + 4 * 170), 30), "the doubtful ship is muted"
    assert has(tmp_path / "near.png", "4cc9ff", (20, 420), 15), "the footprint is outlined"
    assert has(tmp_path / "near.png", "102436", (420, 420), 3), "and not filled"
    ring = (420 + (100 - 100) * 0.35 + 6, 420 + (60 - 100) * 0.35)
    assert has(tmp_path / "far.png", "ffa62b", ring, 2), "from afar, a 4 px hull has a ring 6 px around it"

    rows = sql(path, "SELECT review, note, checked_by, score FROM ships ORDER BY fid")
    assert rows == [
        ("not_ship", "typed while geoship ran", None, 0.9),
        ("unreviewed", None, "Ada", 0.6),
        ("ship", None, None, None),
        ("unreviewed", None, None, 0.8),
        ("unreviewed", None, None, 0.8),
    ]
    assert sql(path, "SELECT name FROM mine") == [("buoy",)]
