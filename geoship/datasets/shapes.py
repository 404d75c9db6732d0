"""Which scene each label of some vector files belongs to.

Place alone cannot say: one anchorage is imaged on many dates, each with other ships.
"""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

import numpy as np
import pandas
import pyogrio
import shapely
from geopandas import GeoDataFrame
from numpy.typing import NDArray
from pyogrio.errors import DataLayerError, DataSourceError

from geoship.errors import GeoshipError
from geoship.output.results import ONE_ACQUISITION
from geoship.scene import read_shapes

log = logging.getLogger("geoship")

ANY_SCENE = ""


def read_labels(paths: Sequence[Path], scenes: Collection[str]) -> GeoDataFrame:
    """The rows of all the files, in EPSG:4326, with these columns.

    `scene`: the one that the row's own `scene` or else its file's name gives it to, or `ANY_SCENE`.
    `review`: `ship` unless the file says otherwise.  `label`: its class.  `file`: where it was read.
    `upright`: `is_upright` in the file's own CRS.
    """
    frames = [_read(path, scenes) for path in dict.fromkeys(paths)]
    return pandas.concat(frames, ignore_index=True)


def read_scenes(path: Path) -> GeoDataFrame | None:
    """The `scenes` layer, if the file is a result of geoship's."""
    frame = None
    if path.suffix.lower() == ".gpkg":
        with suppress(DataSourceError, DataLayerError):
            frame = pyogrio.read_dataframe(path, layer="scenes")
    if not isinstance(frame, GeoDataFrame) or "scene" not in frame:
        return None
    return frame.to_crs(4326) if frame.crs and not frame.crs.is_engineering else None


def read_lonlat(path: Path) -> GeoDataFrame:
    """The rows that have a shape, in EPSG:4326, with `is_upright` in the file's own CRS as `upright`."""
    frame = read_shapes(path)
    frame = frame[~(frame.geometry.isna() | frame.geometry.is_empty)]
    frame = frame.assign(upright=is_upright(frame))
    return frame.to_crs(4326) if len(frame) else frame.set_crs(4326, allow_override=True)


def labels_by_scene(paths: Sequence[Path], scenes: GeoDataFrame) -> dict[str, GeoDataFrame]:
    """The labels of each scene that has been labelled. `scenes` has `scene`, `acquired` and footprints in EPSG:4326.

    A label where two granules of one acquisition overlap is in both frames, under the same index.
    """
    names = scenes["scene"].tolist()
    labels = read_labels(paths, names)
    elsewhere = ~labels["scene"].isin([*names, ANY_SCENE])
    if elsewhere.any():
        row = labels[elsewhere].iloc[0]
        if elsewhere.all():
            raise GeoshipError(
                f"{row.file}: its `scene` column names {row.scene}, and not {names[0]}. Correct or remove the column."
            )
        log.warning("%s: left out %d labels of other scenes, such as %s.", row.file, elsewhere.sum(), row.scene)
    labels = labels[~elsewhere]
    owned = {name: list(index) for name, index in labels.groupby("scene").groups.items()}
    for name in filter(None, (namesake(path, names) for path in paths)):
        owned.setdefault(name, [])
    loose = labels.loc[owned.pop(ANY_SCENE, [])]
    if owned and (unnamed := set(loose["file"]) - set(labels["file"][labels["scene"] != ANY_SCENE])):
        raise GeoshipError(
            f"{min(unnamed)}: it is named after no scene, while other labels name theirs. "
            f"Leave it out, name it like {PurePath(names[0]).stem}.geojson, or give it a `scene` column."
        )
    if len(loose) or not owned:
        owned = {name: [*owned.get(name, []), *placed] for name, placed in by_place(loose, scenes).items()}
    return {name: labels.loc[owned[name]] for name in names if name in owned}


def namesake(path: str | Path, scenes: Collection[str]) -> str:
    """The scene after which a file is named, as `port.geojson` and `port.ignore.geojson` are after `port.tif`."""
    name = f"{PurePath(path).name}."
    fitting = [scene for scene in scenes if name.startswith(f"{scene}.")]
    fitting = fitting or [scene for scene in scenes if name.startswith(f"{PurePath(scene).stem}.")]
    longest = max((len(PurePath(scene).stem) for scene in fitting), default=0)
    fitting = [scene for scene in fitting if len(PurePath(scene).stem) == longest]
    return fitting[0] if len(fitting) == 1 else ANY_SCENE


def is_upright(frame: GeoDataFrame) -> NDArray[np.bool_]:
    """Points, and boxes along the axes of their CRS, say nothing of a ship's axis."""
    shapes = frame.geometry.to_numpy()
    return shapely.area(shapes) >= 0.999 * shapely.area(shapely.envelope(shapes))


def _read(path: Path, scenes: Collection[str]) -> GeoDataFrame:
    frame = read_lonlat(path)

    def text(column: str) -> pandas.Series:
        found = next((name for name in frame.columns if name.lower() == column), None)
        return frame[found].astype("string").fillna("").str.strip() if found else pandas.Series("", frame.index)

    written, home = text("scene"), namesake(path, scenes)
    owners = {name: name if name in scenes else namesake(name, scenes) or name for name in written.unique()}
    review = text("review").str.lower().str.replace(r"[ -]", "_", regex=True)
    if odd := set(review) - {"", "ship", "not_ship", "unreviewed"}:
        raise GeoshipError(f"{path}: a `review` is {min(odd)!r}. Change it to ship, not_ship or unreviewed.")
    # A row with no score was drawn by a person, who need not also have marked it.
    detected = (text("score") != "") & ("review" in frame)
    review = review.where(review.isin(["ship", "not_ship"]), np.where(detected, "unreviewed", "ship"))
    columns = {
        "scene": written.map(owners | {"": home}),
        "review": review,
        "label": text("label").replace("", "ship"),
        "file": str(path),
        "upright": frame["upright"],
    }
    return GeoDataFrame(pandas.DataFrame(columns, frame.index), geometry=frame.geometry)


def by_place(shapes: GeoDataFrame, scenes: GeoDataFrame) -> dict[str, list[int]]:
    """The index of the shapes that each scene covers or is nearest to. `shapes` needs a `file` column."""
    names = scenes["scene"].to_numpy()
    if len(scenes) == 1 or not len(shapes):
        return {name: list(shapes.index) for name in names}
    if scenes.geometry.isna().all():
        raise GeoshipError(f"{shapes['file'].iloc[0]}: its rows could be of any scene. Name one in a `scene` column.")
    shape, scene = footprint_tree(scenes).query_nearest(shapely.centroid(shapes.geometry.to_numpy()))
    scene %= len(scenes)
    times = pandas.to_datetime(scenes["acquired"], utc=True).tolist()
    for index in np.flatnonzero((shape[1:] == shape[:-1]) & (scene[1:] != scene[:-1])):
        one, other = sorted(scene[index : index + 2])
        if not -ONE_ACQUISITION <= times[one] - times[other] <= ONE_ACQUISITION:
            raise GeoshipError(
                f"{shapes['file'].iloc[shape[index]]}: a row could be of {names[one]} or {names[other]}. Name its "
                f"scene in a `scene` column, or name each file of labels like {PurePath(names[one]).stem}.geojson."
            )
    return {name: list(shapes.index[np.unique(shape[scene == index])]) for index, name in enumerate(names)}


def footprint_tree(scenes: GeoDataFrame) -> shapely.STRtree:
    """The footprints three times over, a turn of the globe apart, since one across 180 degrees runs past it."""
    return shapely.STRtree(np.concatenate([scenes.geometry.translate(turn).to_numpy() for turn in (0, 360, -360)]))
