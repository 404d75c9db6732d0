"""The raw values of some bands, of one file or several, as rows x columns x bands."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geoship.errors import GeoshipError
from geoship.scene.rasters import open_raster, strictly
from geoship.scene.remote import safe_source

CACHE_BYTES = 2**24
"""For each open stack. Seldom is a block wanted twice, and GDAL's default is 5% of the machine's memory."""
MOST_CACHE_BYTES = 2**29
OPENCV_TYPES = ("uint8", "uint16", "int16", "float32")


class Band(NamedTuple):
    path: str
    number: int

    def __repr__(self) -> str:
        # The path may be a signed URL.
        return f"Band({self.number})"


class Stack:
    """Open files, for one thread at a time. With `rows_kept`, the blocks of so many whole rows stay decoded."""

    def __init__(self, bands: Sequence[Band], rows_kept: int = 0) -> None:
        self.runs = [(path, [band.number for band in run]) for path, run in groupby(bands, lambda band: band.path)]
        self.count = len(bands)
        self.files = {path: open_raster(path) for path in dict(self.runs)}
        for path, number in bands:
            if number > self.files[path].count:
                for file in self.files.values():
                    file.close()
                raise GeoshipError(f"{safe_source(path)}: it has no band {number}. Correct the item that lists one.")
        dtype = self.first.dtypes[bands[0].number - 1]
        self.dtype = np.dtype(dtype if dtype in OPENCV_TYPES else "float32")
        row_bytes = sum(file.width * file.count for file in self.files.values()) * np.dtype(dtype).itemsize
        self._cache_bytes = min(CACHE_BYTES + rows_kept * row_bytes, MOST_CACHE_BYTES)
        _CACHE.resize(self._cache_bytes)

    @property
    def first(self) -> DatasetReader:
        return self.files[self.runs[0][0]]

    def reopen(self) -> None:
        """Forget what the decoders hold. A file that is now out of reach keeps its handle, whose reads will fail."""
        for path, file in self.files.items():
            with suppress(GeoshipError):
                self.files[path] = open_raster(path)
                file.close()

    def close(self) -> None:
        with strictly():
            for file in self.files.values():
                file.close()
        _CACHE.resize(-self._cache_bytes)

    def read(self, window: Window, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """An `out` that is smaller than the window is filled from overviews."""
        if out is None:
            out = np.empty((window.height, window.width, self.count), self.dtype)
        # GDAL follows the strides of this view, so the values arrive interleaved with no copy.
        planes = out.transpose(2, 0, 1)
        with strictly():
            for path, numbers in self.runs:
                self.files[path].read(numbers, window=window, out=planes[: len(numbers)])
                planes = planes[len(numbers) :]
        return out

    def read_mask(self, window: Window) -> NDArray[np.uint8]:
        with strictly():
            return self.first.read_masks(self.runs[0][1][0], window=window)


class _Cache:
    """GDAL has one block cache for the process, so it gets its size back when the last stack closes."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.size = self.usual = 0

    def resize(self, change: int) -> None:
        with self.lock:
            if not self.size:
                self.usual = get_gdal_config("GDAL_CACHEMAX")
            self.size += change
            if "GDAL_CACHEMAX" not in os.environ:
                set_gdal_config("GDAL_CACHEMAX", self.size or self.usual)


_CACHE = _Cache()
