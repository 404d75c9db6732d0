"""Which scene each label of a vector file belongs to.

Place alone cannot say: one anchorage is imaged on many dates, each with other ships.
"""

from collections.abc import Collection
from pathlib import Path, PurePath

import numpy as np
from geopandas import GeoDataFrame
from numpy.typing import NDArray

ANY_SCENE = ""


def named_scenes(frame: GeoDataFrame, path: Path, scenes: Collection[str]) -> NDArray[np.object_]:
    """For each row, the scene that its `scene` column or else the file's name gives it to, or `ANY_SCENE`."""
    owners = np.full(len(frame), namesake(path, scenes), object)
    if "scene" in frame:
        written = frame["scene"].fillna("").astype(str).to_numpy(object)
        for name in set(written) - {ANY_SCENE}:
            owners[written == name] = name if name in scenes else namesake(name, scenes) or name
    return owners


def namesake(path: str | Path, scenes: Collection[str]) -> str:
    """The scene after which a file is named, as `port.geojson` and `port.ignore.geojson` are after `port.tif`."""
    name = f"{PurePath(path).name}."
    for scene in sorted(scenes, key=len, reverse=True):
        if name.startswith((f"{scene}.", f"{PurePath(scene).stem}.")):
            return scene
    return ANY_SCENE
