"""Fog a raster of any size, window by window, keeping all that the file says of itself."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import dask
import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.windows import Window, subdivide

from geoship.bars import Bar
from geoship.datasets.images import open_raster
from geoship.errors import GeoshipError, UnreadableError
from geoship.fog import Fog
from geoship.fogging.arrays import Pixels, brightest, fog_window, sample_step, valid_values
from geoship.scene import survey

SLAB_BYTES = 2**25
CACHE_BYTES = 2**27
PIECE_PX = 512
TIFF = (".tif", ".tiff")
_LOSSLESS = ("none", "deflate", "lzw", "zstd", "lzma", "packbits")
_MASK_BAND = re.compile(r"(?<![a-z])(scl|qa|udm|msk)(?![a-z])|mask", re.IGNORECASE)
_DERIVED_TAGS = re.compile("IMAGE_STRUCTURE|DERIVED_SUBDATASETS|SUBDATASETS|rio_overview|xml:")
_COPY_OPTIONS = {".jpg": {"quality": "95"}, ".jpeg": {"quality": "95"}, ".jp2": {"quality": "100", "reversible": "YES"}}


def fog_raster(source: Path, target: Path, fog: Fog, workers: int | None) -> None:
    """One handle reads slabs in the file's order, as any format allows, and Dask fogs their pieces.

    GDAL decodes and encodes each slab's blocks on its own threads, so one slab is encoded while the next is fogged.
    """
    tiff = target if target.suffix.lower() in TIFF else target.with_name(f".{target.name}.tif")
    with (
        rasterio.Env(
            GDAL_CACHEMAX=CACHE_BYTES, GDAL_NUM_THREADS=str(workers or "ALL_CPUS"), GDAL_TIFF_INTERNAL_MASK=True
        ),
        open_raster(source) as clear,
    ):
        colours = _colour_bands(source, clear)
        white = _white(source, clear, colours)
        with rasterio.open(tiff, "w", **_profile(clear)) as fogged:
            _copy_metadata(clear, fogged)
            for window, slab, mask in _slabs(source, clear, "fogging"):
                pieces = subdivide(Window(0, 0, window.width, window.height), PIECE_PX, PIECE_PX)

                def fog_piece(piece: Window, window: Window = window, slab: Pixels = slab, mask: Any = mask) -> None:
                    rows, columns = piece.toslices()
                    origin = window.row_off + piece.row_off, window.col_off + piece.col_off
                    hidden = None if mask is None else mask[rows, columns, None] == 0
                    pixels = slab[colours, rows, columns].transpose(1, 2, 0)
                    pixels = fog_window(pixels, fog, origin, white, clear.nodata, hidden)
                    slab[colours, rows, columns] = pixels.transpose(2, 0, 1)

                dask.compute(*map(dask.delayed(fog_piece), pieces), scheduler="threads", num_workers=workers)
                fogged.write(slab, window=window)
                if clear.mask_flag_enums[0] == [MaskFlags.per_dataset]:
                    fogged.write_mask(mask, window=window)
            if clear.driver == "GTiff" and tiff == target and clear.overviews(1):
                fogged.build_overviews(clear.overviews(1), Resampling.average)
        if tiff != target:
            driver = rasterio.drivers.driver_from_extension(target)
            rasterio.shutil.copy(tiff, target, driver, **_COPY_OPTIONS.get(target.suffix.lower(), {}))
            tiff.unlink()


def _colour_bands(source: Path, clear: Any) -> list[int]:
    """The bands that hold light, from 0."""
    bands = enumerate(zip(clear.colorinterp, clear.descriptions, strict=True))
    colours = [band for band, (kind, name) in bands if kind != ColorInterp.alpha and not _MASK_BAND.search(name or "")]
    if not colours or ColorInterp.palette in clear.colorinterp or "complex" in clear.dtypes[0]:
        raise GeoshipError(f"{source}: its pixels are not brightness. Give a grey, RGB or multispectral image.")
    return colours


def _white(source: Path, clear: Any, colours: list[int]) -> float:
    if clear.dtypes[0] == "uint8":
        return 255
    step = sample_step(clear.height, clear.width)
    samples = []
    for window, slab, mask in _slabs(source, clear, "finding white"):
        rows, columns = slice(-window.row_off % step, None, step), slice(-window.col_off % step, None, step)
        hidden = None if mask is None else mask[rows, columns, None] == 0
        samples.append(valid_values(slab[colours, rows, columns].transpose(1, 2, 0), clear.nodata, hidden))
    return max(brightest(samples), _known_white(source, colours))


def _known_white(source: Path, colours: list[int]) -> float:
    """The value of reflectance 0.3 where the product gives its units, so that fog is bright over empty sea too."""
    with suppress(GeoshipError):
        levels = survey(source, bands=[colours[0] + 1]).recipe.levels
        if levels.reason.startswith("reflectance") and not re.search("estimated|assumed", levels.reason):
            return levels.white
    return -math.inf


def _slabs(source: Path, clear: Any, doing: str) -> Iterator[tuple[Window, Pixels, Pixels | None]]:
    """Windows of whole blocks, each with its bands x rows x columns and the file's mask or alpha, if it has one."""
    rows, columns = _block_shape(clear)
    blocks = max(1, SLAB_BYTES // (rows * columns * clear.count * np.dtype(clear.dtypes[0]).itemsize))
    across = -(-clear.width // columns)
    windows = subdivide(Window(0, 0, clear.width, clear.height), rows * max(1, blocks // across), columns * blocks)
    masked = MaskFlags.per_dataset in clear.mask_flag_enums[0]
    for window in Bar(windows, doing, delay=1, unit="window"):
        try:
            yield window, clear.read(window=window), clear.read_masks(1, window=window) if masked else None
        except rasterio.errors.RasterioIOError as error:
            where = f"near row {window.row_off}"
            raise UnreadableError(f"{source}: it is truncated or corrupt {where}. Get the file again.") from error


def _block_shape(clear: Any) -> tuple[int, int]:
    """The file's own blocks where a TIFF can have them, or else strips."""
    rows, columns = clear.block_shapes[0]
    tiled = columns != clear.width and not (rows % 16 or columns % 16)
    return (rows, columns) if tiled else (rows if rows <= PIECE_PX else 16, clear.width)


def _profile(clear: Any) -> dict[str, Any]:
    rows, columns = _block_shape(clear)
    structure = clear.tags(ns="IMAGE_STRUCTURE")
    compress = clear.profile.get("compress", "none") if clear.driver == "GTiff" else "lossy"
    rgb = clear.colorinterp[:3] == (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
    profile = clear.meta | {
        "driver": "GTiff",
        "tiled": columns != clear.width,
        "blockysize": rows,
        "interleave": "band" if structure.get("INTERLEAVE") == "BAND" else "pixel",
        "photometric": "rgb" if rgb else "minisblack",
        # Lossy encoding would blur nodata, and the faint ships that fog leaves.
        "compress": compress if compress in _LOSSLESS else "deflate",
        "predictor": structure.get("PREDICTOR", 1 if compress in _LOSSLESS else 2),
        "bigtiff": "if_safer",
    }
    if profile["tiled"]:
        profile["blockxsize"] = columns
    if clear.transform.is_identity:
        del profile["transform"]
    return profile


def _copy_metadata(clear: Any, fogged: Any) -> None:
    fogged.colorinterp, fogged.descriptions = clear.colorinterp, clear.descriptions
    fogged.scales, fogged.offsets, fogged.units = clear.scales, clear.offsets, clear.units
    if clear.gcps[0]:
        fogged.gcps = clear.gcps[0], clear.gcps[1] or rasterio.CRS()
    for band in (0, *clear.indexes):
        for space in (None, *(name for name in clear.tag_namespaces(band) if not _DERIVED_TAGS.match(name))):
            tags = {key: text for key, text in clear.tags(band, space).items() if not key.startswith("STATISTICS_")}
            fogged.update_tags(band, space, **tags)
