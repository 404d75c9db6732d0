"""Which scenes a user means by files, folders, archives, globs and lists."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from geoship.errors import GeoshipError
from geoship.scene.files import ARCHIVES, absolute, files_under, is_file, name_of, read_text, suffix_of
from geoship.scene.rasters import open_raster
from geoship.scene.remote import is_remote
from geoship.scene.sensors import COLOURS, band_label, identify

RASTERS = (".tif", ".tiff", ".jp2", ".jpg", ".jpeg", ".png", ".vrt", ".ntf", ".nitf", ".img")
SAFE_METADATA = re.compile(r"MTD_MSIL(1C|2A)\.xml")
SIDECAR = re.compile(
    r"(_udm2?(_clip)?|_PVI|^MSK_\w+)\.\w+$|(thumb|browse|preview|quicklook|layout|-ql).*\.(jpe?g|png)$"
    r"|\.(xml|ovr|msk|wld|[tjp][fg]w|j2w|prj|imd|rpb|til|hdr)$|_(MTL|ANG)\.\w+$|_(metadata|stac)\.json$",
    re.IGNORECASE,
)
_BAND_FILE = re.compile(
    r"(?:(?P<scene>.*?)[_.-])??(?P<band>(?:S[RT]_)?B\d\d?A?|red|green|blue|nir\d*|swir\d*|rededge\d|coastal"
    r"|TCI|visual|SCL|AOT|WVP|(?:SR_)?QA_[A-Z]+|ST_[A-Z]+|[SV][AZ]A)"
    r"(?:_(?P<metres>\d0)m)?(?P<rest>_\(Raw\)|_clip)?\.(?:tiff?|jp2)",
    re.IGNORECASE,
)


class BandFile(NamedTuple):
    """A file that is named as one band of a scene."""

    path: str
    scene: str
    label: str
    metres: int

    @classmethod
    def of(cls, path: str) -> BandFile | None:
        parts = _BAND_FILE.fullmatch(name_of(path))
        return parts and cls(path, parts["scene"] or "", band_label(parts["band"]), int(parts["metres"] or 0))


def find_scenes(inputs: Iterable[str | Path]) -> list[str]:
    """One source for each scene, in order. A missing file stays in the list, for `describe` to report."""
    paths = []
    for text in map(str, inputs):
        for line in (
            _listed(text) if suffix_of(text) == ".txt" and is_file(text) and not SIDECAR.search(text) else [text]
        ):
            paths += [line] if is_remote(line) else _matches(line)
    # A shell turns `product/*` into every file of the product.
    products, others = _split_products(paths)
    named = _without_parts([path for path in others if not SIDECAR.search(name_of(path))]) + products or paths
    return list(dict.fromkeys(scene for path in named for scene in _inside(path)))


def scenes_among(files: Sequence[str]) -> list[str]:
    """Of the files under a folder: each Sentinel-2 product's folder, each archive, and each scene's raster."""
    products, others = _split_products(files)
    loose = [path for path in others if suffix_of(path) in RASTERS + ARCHIVES and not SIDECAR.search(name_of(path))]
    return sorted(products + _without_parts(loose))


def band_files(files: Iterable[str], scene: str | None = None) -> dict[str, BandFile]:
    """The finest file of each band, by its label."""
    found = [band for band in map(BandFile.of, files) if band and scene in (None, band.scene)]
    return {band.label: band for band in sorted(found, key=lambda band: -band.metres)}


def rgb_labels(bands: dict[str, BandFile]) -> tuple[str, ...]:
    if "red" in bands:
        return COLOURS
    return tuple(f"b{number}" for number in identify(" ".join(band.scene for band in bands.values())).numbers)


def red_of(bands: dict[str, BandFile]) -> str | None:
    """The file that stands for a whole set of single-band files."""
    labels = rgb_labels(bands)
    if not all(label in bands for label in labels):
        return None
    try:
        # The sheets of a mosaic may be called B2, B3 and B4 too.
        with closing(open_raster(bands[labels[0]].path)) as file:
            return bands[labels[0]].path if file.count == 1 else None
    except GeoshipError:
        return bands[labels[0]].path


def _without_parts(paths: list[str]) -> list[str]:
    sets = defaultdict(list)
    for band in filter(None, map(BandFile.of, filter(lambda path: not is_remote(path), paths))):
        sets[re.sub(r"R\d0m$", "", str(Path(band.path).parent)), band.scene].append(band.path)
    parts = set()
    for files in sets.values():
        bands = band_files(files)
        if red := red_of(bands) or ("tci" in bands and bands["tci"].path):
            parts |= set(files) - {red}
    return [path for path in paths if path not in parts]


def _split_products(paths: Sequence[str]) -> tuple[list[str], list[str]]:
    """The folders of Sentinel-2 products, known by their metadata, and the paths that are in none of them."""
    folders = {Path(path).parent for path in paths if SAFE_METADATA.fullmatch(name_of(path)) and not is_remote(path)}
    return sorted(map(str, folders)), [path for path in paths if folders.isdisjoint(Path(path).parents)]


def _inside(path: str) -> list[str]:
    try:
        scenes = scenes_among(files_under(path))
    except GeoshipError:
        return [path]
    if not scenes or scenes == [path] or (suffix_of(path) in ARCHIVES and len(scenes) == 1):
        return [path]
    if suffix_of(path) in ARCHIVES:
        return scenes
    return [inner for scene in scenes for inner in (_inside(scene) if suffix_of(scene) in ARCHIVES else [scene])]


def _matches(pattern: str) -> list[str]:
    path = absolute(pattern)
    if Path(path).exists():
        return [path]
    return sorted(map(absolute, glob.glob(str(Path(pattern).expanduser()), recursive=True))) or [path]  # noqa: PTH207


def _listed(path: str) -> list[str]:
    """A relative path is looked for beside the list, then in the working folder."""
    text = read_text(path)
    if "\0" in text:
        raise GeoshipError(f"{path}: a list of scenes must be UTF-8 text. Save it as that.")
    lines = [line.strip().strip("\"'") for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    if not lines:
        raise GeoshipError(f"{path}: the list is empty. Put one scene on each line.")
    near = [str(Path(path).parent / Path(line).expanduser()) for line in lines]
    listed = [
        line if is_remote(line) or (os.path.lexists(line) and not os.path.lexists(here)) else here
        for line, here in zip(lines, near, strict=True)
    ]
    if not any(map(_leads_somewhere, listed)):
        raise GeoshipError(f"{path}: none of its lines, such as {lines[0][:80]!r}, names a file. List a scene on each.")
    return listed


def _leads_somewhere(line: str) -> bool:
    """Unlike `Path.exists`, this takes a line of prose that is too long for a name."""
    pattern_or_archive = any(mark in line.lower() for mark in ("*", "?", "[", *ARCHIVES))
    return is_remote(line) or pattern_or_archive or os.path.lexists(line)
