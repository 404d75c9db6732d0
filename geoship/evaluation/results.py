"""Score a file of ships against files of labels, scene by scene."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas
from geopandas import GeoDataFrame

from geoship.datasets.shapes import (
    ANY_SCENE,
    by_place,
    footprint_tree,
    labels_by_scene,
    read_labels,
    read_lonlat,
    read_scenes,
)
from geoship.errors import GeoshipError
from geoship.evaluation.scenes import Matches, SceneScores, match_ships, score_matches

log = logging.getLogger("geoship")


@dataclass(frozen=True, slots=True, eq=False)
class MatchedScene:
    ships: GeoDataFrame
    truth: GeoDataFrame
    matches: Matches


def score_result(path: Path, truth: Sequence[Path], **options: Any) -> tuple[SceneScores, dict[str, SceneScores]]:
    """The scores of all scenes together, and of each. The options are those of `match_result`."""
    scenes = {name: scene.matches for name, scene in match_result(path, truth, **options).items()}
    return score_matches(*scenes.values()), {name: score_matches(matches) for name, matches in scenes.items()}


def match_result(
    path: Path,
    truth: Sequence[Path],
    ignore: Sequence[Path] = (),
    *,
    ignore_under_m: float = 0,
    gsd_m: float | None = None,
) -> dict[str, MatchedScene]:
    """Each labelled scene by its name. Overlapping granules of one acquisition that share a label count as one."""
    ships, scenes = _read_result(path, gsd_m)
    labels = {name: its[its["review"] != "not_ship"] for name, its in labels_by_scene(truth, scenes).items()}
    doubtful = read_labels(ignore, scenes["scene"].tolist()) if ignore else None
    if unlabelled := [name for name in scenes["scene"] if name not in labels]:
        log.warning("%s: left out %d scenes with no labels, such as %s.", path, len(unlabelled), unlabelled[0])
    if unreviewed := sum((its["review"] == "unreviewed").sum() for its in labels.values()):
        log.warning("%d labels are unreviewed detections, and count as true ships.", unreviewed)

    matched = {}
    for names in _sharing_labels(labels):
        its_ships, its_scenes = ships[ships["scene"].isin(names)], scenes[scenes["scene"].isin(names)]
        its_labels = pandas.concat([labels[name] for name in names])
        its_labels = its_labels[~its_labels.index.duplicated()]
        its_doubts = None if doubtful is None else doubtful[doubtful["scene"].isin([*names, ANY_SCENE])]
        _warn_if_unsearched(its_labels, its_scenes)
        gsd = float(its_scenes["gsd_m"].max())
        if len(its_ships) and not gsd > 0:
            raise GeoshipError(f"{path}: it has no `scenes` layer with the pixel size. Give it with --gsd METRES.")
        matches = match_ships(its_ships, its_labels, gsd, ignore=its_doubts, ignore_under_m=ignore_under_m)
        matched[" + ".join(names)] = MatchedScene(its_ships, its_labels, matches)
    return matched


def _read_result(path: Path, gsd_m: float | None) -> tuple[GeoDataFrame, GeoDataFrame]:
    """The ships and the scenes. A format with no `scenes` layer gets one with no footprints."""
    ships, scenes = read_lonlat(path), read_scenes(path)
    if scenes is None:
        names = ships["scene"].dropna().unique().tolist() if "scene" in ships else []
        scenes = GeoDataFrame({"scene": names or [path.name]}, geometry=[None] * len(names or [0]), crs=4326)
    scenes = scenes.reindex(columns=["scene", "status", "acquired", "gsd_m", "geometry"])
    if scenes.empty:
        raise GeoshipError(f"{path}: its `scenes` layer is empty. Run `geoship detect` into it first.")
    if gsd_m:
        scenes["gsd_m"] = gsd_m

    # Rows that an analyst drew name no scene, and count like any other.
    ships["scene"] = ships["scene"].astype(object) if "scene" in ships else None
    drawn = ~ships["scene"].isin(scenes["scene"])
    if drawn.any():
        hosts = {
            index: name for name, rows in by_place(ships[drawn].assign(file=path), scenes).items() for index in rows
        }
        ships.loc[drawn, "scene"] = pandas.Series(hosts)
    return ships, scenes


def _sharing_labels(labels: dict[str, GeoDataFrame]) -> list[list[str]]:
    groups: list[tuple[list[str], set[int]]] = []
    for name, its in labels.items():
        rows = set(its.index)
        joined = [group for group in groups if not rows.isdisjoint(group[1])]
        groups = [group for group in groups if rows.isdisjoint(group[1])]
        groups.append(([*(n for names, _ in joined for n in names), name], rows.union(*(r for _, r in joined))))
    return [names for names, _ in groups]


def _warn_if_unsearched(labels: GeoDataFrame, scenes: GeoDataFrame) -> None:
    inside = set(footprint_tree(scenes).query(labels.geometry.to_numpy(), "intersects")[0])
    # A scene that failed has no footprint, since none of it was searched.
    known = scenes.geometry.notna() | scenes["status"].notna()
    if known.all() and len(inside) < len(labels):
        message = "%s: %d of %d labels lie outside the area searched, and count as missed."
        log.warning(message, scenes["scene"].iloc[0], len(labels) - len(inside), len(labels))
