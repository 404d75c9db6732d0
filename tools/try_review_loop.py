"""Review the west half of a labelled scene, fine-tune on that, and score the east half before and after.

    python tools/try_review_loop.py SCENE.tif LABELS.geojson [--minutes 10]

The labels stand in for the analyst: they mark each detection `ship` or `not_ship`, and draw the ships that it missed.
"""

import argparse
import tempfile
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely

import geoship
from geoship.cli import main
from geoship.evaluation.scenes import match_ships, score_matches
from geoship.scene import describe

UNLABELLED_UNDER_M = 60


def run(*words):
    assert main([str(word) for word in words]) == 0


def loop(scene, labels, minutes, folder):
    truth, gsd_m = geopandas.read_file(labels).to_crs(4326), describe(scene).gsd_m
    middle = np.median(truth.representative_point().x)

    def judged(ships, west):
        ships, true = (frame[(frame.representative_point().x < middle) == west] for frame in (ships, truth))
        return ships, true, match_ships(ships, true, gsd_m, ignore_under_m=UNLABELLED_UNDER_M)

    before = geoship.detect(scene, folder / "ships.gpkg")
    ships, true, matches = judged(before, west=True)
    ships = ships.assign(review=np.select([matches.matched, matches.false_alarm], ["ship", "not_ship"], "unreviewed"))
    drawn = true.loc[~matches.found, ["geometry"]].assign(review="ship", label="ship", scene=before.scene[0])
    pd.concat([ships, drawn]).to_file(folder / "reviewed.gpkg", layer="ships")
    half = shapely.box(middle - 1, truth.total_bounds[1] - 1, middle, truth.total_bounds[3] + 1)
    geopandas.GeoSeries([half], crs=4326).to_file(aoi := folder / "west.geojson")

    run("dataset", "chips", scene, "--labels", folder / "reviewed.gpkg", "--aoi", aoi, "-o", folder / "chips")
    run("train", folder / "chips" / "data.yaml", "-o", folder / "run", "--minutes", minutes)
    for name, found in {"before": before, "after": geoship.detect(scene, model=folder / "run")}.items():
        s = score_matches(judged(found, west=False)[2])
        print(f"{name}: F1 {s.f1:.2f}; {s.true_positives} of {s.labels} ships, {s.false_positives} false")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scene")
    parser.add_argument("labels")
    parser.add_argument("--minutes", type=float, default=10)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        loop(arguments.scene, arguments.labels, arguments.minutes, Path(scratch))
