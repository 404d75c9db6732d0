"""Build a data set of oriented chips from scenes and polygons."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from geopandas import GeoDataFrame
from numpy.typing import NDArray

from geoship.datasets.chips import Cutter
from geoship.datasets.placing import split_by_place
from geoship.datasets.shapes import footprint_tree, labels_by_scene, namesake, read_scenes
from geoship.datasets.writing import check_folder, staged, write_labels, write_yolo_settings, yolo_paths
from geoship.errors import GeoshipError
from geoship.output import footprint_of
from geoship.scene import Scene, describe, find_scenes

log = logging.getLogger("geoship")

LONGEST_PX = 4096


def cut_chips(
    inputs: Sequence[str | Path],
    labels: Sequence[Path],
    output: Path,
    *,
    size: int = 256,
    val_share: float = 0.2,
    negatives: float = 1.0,
    aoi: Path | None = None,
    bands: Sequence[int] | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> None:
    """Write a YOLO data set. `negatives` is the number of empty chips for each one around a label."""
    sources = sorted(find_scenes(inputs))
    check_folder(output, [path for path in map(Path, [*sources, *labels]) if path.exists()], overwrite=overwrite)
    scenes, areas = _name_scenes([describe(source, bands=bands, aoi=aoi) for source in sources], labels)
    outlines = [footprint_of(scenes[name], area) for name, area in areas.items()]
    known = {"scene": list(scenes), "acquired": [scene.acquired for scene in scenes.values()]}
    by_scene = labels_by_scene(labels, GeoDataFrame(known, geometry=outlines, crs=4326))
    rows = {name: _on_scene(its, scenes[name], areas[name]) for name, its in by_scene.items()}
    # A scene with no label is known to be empty only if a file is named after it.
    named = {namesake(path, scenes) for path in labels}
    rows = {name: its for name, its in rows.items() if len(its) or name in named}
    names = sorted({label for its in rows.values() for label in its["label"][its["review"] == "ship"]}) or ["ship"]
    if not any(map(len, rows.values())):
        raise GeoshipError(f"{labels[0]}: no label lies in a scene. Check its CRS, and that they belong together.")
    if all((its["review"] == "unreviewed").all() for its in rows.values()):
        raise GeoshipError(f"{labels[0]}: no row is reviewed. Set `review` to ship or not_ship, in QGIS for example.")
    for name in sorted(scenes.keys() - rows.keys()):
        log.warning("%s: left out, as no label lies in it.", name)

    rng = np.random.default_rng(seed)
    with staged(output) as draft:
        stems = [re.sub(r"[^\w-]+", "_", Path(name).stem) for name in rows]
        if len(set(map(str.casefold, stems))) < len(stems):
            stems = [f"{stem}-{number}" for number, stem in enumerate(stems, 1)]
        chips = []
        for (name, its), stem in zip(rows.items(), stems, strict=True):
            chips += Cutter(scenes[name], its, names, draft / stem).cut(areas[name], size, negatives, rng)
        ships = np.array([len(chip.hulls) for chip in chips], int)
        splits = split_by_place(np.array([chip.footprint for chip in chips]), ships, val_share, rng)
        for chip, split in zip(chips, splits.tolist(), strict=True):
            if split:
                image, label_file = yolo_paths(draft, split, chip.image.name)
                chip.image.rename(image)
                write_labels(label_file, chip.hulls, *chip.size)
            else:
                chip.image.unlink()
        write_yolo_settings(draft, sorted(set(splits.tolist()) - {""}), names)
    _summarise(output, splits, ships, val_share, rows)


def _name_scenes(
    scenes: Sequence[Scene], labels: Sequence[Path]
) -> tuple[dict[str, Scene], dict[str, shapely.Geometry]]:
    """Each scene by a name of its own, and the part of it that was labelled.

    A result of geoship's knows a scene by its fingerprint, whatever the file is called now, and what was searched.
    """
    results = [frame for frame in map(read_scenes, labels) if frame is not None and "fingerprint" in frame]
    searched = {row.fingerprint: row for frame in results for row in frame.itertuples() if row.geometry}
    named, areas = {}, {}
    for scene in {scene.fingerprint: scene for scene in scenes}.values():
        name, area = scene.name, shapely.box(0, 0, scene.width, scene.height) if scene.area is None else scene.area
        if row := searched.get(scene.fingerprint):
            outline = shapely.transform(row.geometry, scene.to_pixels)
            name, area = row.scene, area & shapely.make_valid(outline).buffer(1)
        elif name in named or any(row.scene == name for row in searched.values()):
            name = f"{name}~{scene.fingerprint[:8]}"
        named[name], areas[name] = scene, area
    return named, areas


def _on_scene(labels: GeoDataFrame, scene: Scene, area: shapely.Geometry) -> GeoDataFrame:
    """The rows that touch the labelled area, in the scene's pixels."""
    # Far from the scene its projection may fail, so those rows go first.
    near = GeoDataFrame(geometry=[footprint_of(scene, area)], crs=4326)
    labels = labels.iloc[np.unique(footprint_tree(near).query(labels.geometry.to_numpy())[0])]
    shapes = shapely.make_valid(shapely.transform(labels.geometry.to_numpy(), scene.to_pixels))
    rows = labels.set_geometry(shapes).set_crs(None, allow_override=True)[shapely.intersects(area, shapes)]
    bounds = rows.bounds.to_numpy()
    for faulty, fault in (
        (rows.area.to_numpy() == 0, "is a point or a line. Draw each ship as a polygon"),
        ((bounds[:, 2:] - bounds[:, :2] > LONGEST_PX).any(axis=1), f"is over {LONGEST_PX} pixels long. Remove it"),
    ):
        if faulty.any():
            lon, lat = scene.to_lonlat(bounds[faulty][:1, :2])[0]
            raise GeoshipError(f"{rows['file'][faulty].iloc[0]}: the label at {lon:.5f}, {lat:.5f} {fault}.")
    return rows


def _summarise(
    output: Path, splits: NDArray[np.str_], ships: NDArray[np.integer], val_share: float, rows: dict[str, GeoDataFrame]
) -> None:
    parts = [
        f"{(splits == split).sum()} {split} chips ({ships[splits == split].sum()} labels, "
        f"{(ships[splits == split] == 0).sum()} empty)"
        for split in ("train", "val")
    ]
    log.info("%s: %s.", output / "data.yaml", " and ".join(parts))
    if dropped := (splits == "").sum():
        log.info("Left out %d chips that would have shared ground with val.", dropped)
    if val_share and not ships[splits == "val"].any():
        log.warning("Too few places to hold ships out for val. Add a scene, or use a smaller --size.")
    if unreviewed := sum((its["review"] == "unreviewed").sum() for its in rows.values()):
        log.warning("%d unreviewed rows are neither ships nor sea. Chips avoid them, or black them out.", unreviewed)
    if all(its["upright"].all() for its in rows.values()):
        log.warning("Every label is an upright box, so the chips teach no true axis or beam.")
