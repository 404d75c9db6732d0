"""Build a data set of oriented chips from scenes and polygons."""

import logging
import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
import shapely
from geopandas import GeoDataFrame

from geoship.datasets.chips import Chip, Cutter
from geoship.datasets.placing import Shapes, split_by_place
from geoship.datasets.shapes import footprint_tree, labels_by_scene, namesake, read_scenes
from geoship.datasets.writing import check_folder, staged, write_labels, write_yolo_settings, yolo_paths
from geoship.errors import GeoshipError
from geoship.output import footprint_of
from geoship.scene import Scene, find_scenes, survey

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
    check_folder(output, filter(Path.exists, [*map(Path, sources), *labels]), overwrite=overwrite)
    scenes, areas = _name_scenes([_on_the_map(source, bands, aoi) for source in sources], labels)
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

    stems = [re.sub(r"[^\w-]+", "_", Path(name).stem) for name in rows]
    if len(set(map(str.casefold, stems))) < len(stems):
        stems = [f"{stem}-{number}" for number, stem in enumerate(stems, 1)]
    with staged(output) as draft:
        cutters = [
            Cutter(scenes[name], areas[name], its, names, draft / stem, size)
            for (name, its), stem in zip(rows.items(), stems, strict=True)
        ]
        _cut_and_split(cutters, negatives, val_share, np.random.default_rng(seed))
        for chip in _chips(cutters, ""):
            chip.image.unlink()
        for chip in _chips(cutters, "train", "val"):
            image, label_file = yolo_paths(draft, chip.split, chip.image.name)
            chip.image.rename(image)
            left, top, right, bottom = chip.box.bounds
            write_labels(label_file, chip.hulls, right - left, bottom - top)
        write_yolo_settings(draft, [split for split in ("train", "val") if _chips(cutters, split)], names)
    _summarise(output, cutters, val_share, rows)


def _cut_and_split(cutters: Sequence[Cutter], negatives: float, val_share: float, rng: np.random.Generator) -> None:
    for cutter in cutters:
        cutter.cut_around_rows("train", np.empty(0, object), rng)
    chips = _chips(cutters, "train")
    footprints, ships = np.array([chip.footprint for chip in chips]), np.array([len(chip.hulls) for chip in chips])
    for chip, split in zip(chips, split_by_place(footprints, ships, val_share, rng).tolist(), strict=True):
        chip.split = split
    # The rows of a chip that lay across the cut get new chips, on whichever side has room, and smaller if need be.
    for shrink, (split, other) in product((1, 2, 4), [("train", "val"), ("val", "train")]):
        if not any(len(cutter.left_out()) for cutter in cutters):
            break
        for cutter, forbidden in _ground_of(other, cutters):
            cutter.cut_around_rows(split, forbidden, rng, shrink)
    for split, other in (("val", "train"), ("train", "val")):
        for cutter, forbidden in _ground_of(other, cutters):
            others = len(_chips([cutter], split)) if cutter.chips else split == "train"
            cutter.cut_empty(split, forbidden, round(negatives * others), rng)


def _ground_of(split: str, cutters: Sequence[Cutter]) -> list[tuple[Cutter, Shapes]]:
    """Each cutter, with all the chips of a split in its scene's pixels."""
    taken = GeoDataFrame(geometry=[chip.footprint for chip in _chips(cutters, split)], crs=4326)
    return [(cutter, _in_pixels(taken, cutter.scene).geometry.to_numpy()) for cutter in cutters]


def _chips(cutters: Sequence[Cutter], *splits: str) -> list[Chip]:
    return [chip for cutter in cutters for chip in cutter.chips if chip.split in splits]


def _on_the_map(source: str, bands: Sequence[int] | None, aoi: str | Path | None) -> Scene:
    """As `describe`, whose advice for a scene with no place is an option that this command lacks."""
    scene = survey(source, bands=bands, aoi=aoi)
    if not scene.georeferenced:
        raise GeoshipError(f"{scene.source}: it has no CRS or place to lay labels on. Add that (gdal_edit).")
    if scene.refusal:
        raise GeoshipError(f"{scene.source}: {scene.refusal}")
    return scene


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


def _in_pixels(frame: GeoDataFrame, scene: Scene) -> GeoDataFrame:
    """The rows near a scene. Far from it, its projection may fail."""
    near = GeoDataFrame(geometry=[footprint_of(scene, shapely.box(0, 0, scene.width, scene.height))], crs=4326)
    frame = frame.iloc[np.unique(footprint_tree(near).query(frame.geometry.to_numpy())[0])]
    shapes = shapely.make_valid(shapely.transform(frame.geometry.to_numpy(), scene.to_pixels))
    return frame.set_geometry(shapes).set_crs(None, allow_override=True)


def _on_scene(labels: GeoDataFrame, scene: Scene, area: shapely.Geometry) -> GeoDataFrame:
    """The rows that reach into the labelled area, in the scene's pixels."""
    rows = _in_pixels(labels, scene)
    rows = rows[rows.intersects(area) & ~rows.touches(area)]
    bounds = rows.bounds.to_numpy()
    for faulty, fault in (
        (rows.area.to_numpy() == 0, "is a point or a line. Draw each ship as a polygon"),
        ((bounds[:, 2:] - bounds[:, :2] > LONGEST_PX).any(axis=1), f"is over {LONGEST_PX} pixels long. Remove it"),
    ):
        if faulty.any():
            lon, lat = scene.to_lonlat(bounds[faulty][:1, :2])[0]
            raise GeoshipError(f"{rows['file'][faulty].iloc[0]}: the label at {lon:.5f}, {lat:.5f} {fault}.")
    return rows


def _summarise(output: Path, cutters: Sequence[Cutter], val_share: float, rows: dict[str, GeoDataFrame]) -> None:
    ships = {split: [len(chip.hulls) for chip in _chips(cutters, split)] for split in ("train", "val")}
    parts = (f"{len(its)} {split} chips ({sum(its)} labels, {its.count(0)} empty)" for split, its in ships.items())
    log.info("%s: %s.", output / "data.yaml", " and ".join(parts))
    if lost := sum(len(cutter.left_out()) for cutter in cutters):
        log.warning("%d rows between train and val are whole in no chip.", lost)
    if val_share and not any(ships["val"]):
        log.warning("Too few places to hold ships out for val. Add a scene, or use a smaller --size.")
    if unreviewed := sum((its["review"] == "unreviewed").sum() for its in rows.values()):
        log.warning("%d unreviewed rows are neither ships nor sea. Chips avoid them, or black them out.", unreviewed)
    if all(its["upright"].all() for its in rows.values()):
        log.warning("Every label is an upright box, so the chips teach no true axis or beam.")
