"""A name for a scene's pixels and place that does not depend on its path, and costs no decoding."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import product

import numpy as np
import rasterio
from rasterio.enums import Compression, Interleaving, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window
from xxhash import xxh3_128

from geoship.errors import GeoshipError, UnreadableError
from geoship.scene.files import is_file, open_bytes
from geoship.scene.grid import Grid
from geoship.scene.rasters import block_layout, open_raster, tiff_block, vrt_sources
from geoship.scene.remote import fetch, is_remote
from geoship.scene.sampling import sample
from geoship.scene.stack import Band, Stack

MOST_BLOCKS = 200_000
"""Listing more takes longer than hashing the whole file."""
TAIL_BYTES = 64
CHUNK_BYTES = 2**20


def fingerprint(files: Sequence[str], grid: Grid) -> str:
    corners = np.array([[0.3, 0.3], [0.7, 0.3], [0.5, 0.7]]) * [grid.width, grid.height]
    digest = xxh3_128(repr(grid.to_lonlat(corners).round(7).tolist()).encode())
    for path in files:
        for source in [path, *([] if is_remote(path) else vrt_sources(path) or [])]:
            with closing(open_raster(source)) as file:
                palette = file.colormap(1) if file.colorinterp[0].name == "palette" else None
                digest.update(repr((file.shape, file.dtypes, file.nodatavals, palette)).encode())
                for chunk in _remote(source, file) if is_remote(source) else _local(source, file):
                    digest.update(chunk)
                if file.driver == "VRT" and any(re.match(r"/vsi(?!zip|tar)|\w+://", name) for name in file.files):
                    digest.update(_sampled(source, file))
    return digest.hexdigest()


def _local(path: str, file: DatasetReader) -> Iterator[bytes]:
    """Of a TIFF only the pixels' blocks, so that new tags and overviews do not make a new scene."""
    with rasterio.Env():  # Outside one, GDAL prints its warnings itself.
        masked = file.mask_flag_enums[0] == [MaskFlags.per_dataset]
    blocks = [] if masked else _blocks(file)
    # A deflated block ends in a checksum of all its values.
    tails = file.compression == Compression.deflate
    for name in [path, *filter(is_file, [f"{path}.msk"])]:
        with open_bytes(name) as stream:
            if not blocks:
                yield from iter(lambda: stream.read(CHUNK_BYTES), b"")
            # In the order of the file, since going back in an archive means inflating it again.
            digests = {}
            for offset, size in sorted(set(blocks)):
                start = max(size - TAIL_BYTES, 0) if tails else 0
                stream.seek(offset + start)
                digest = xxh3_128(b"%d" % size)
                for position in range(start, size, CHUNK_BYTES):
                    digest.update(stream.read(min(CHUNK_BYTES, size - position)))
                digests[offset, size] = digest.digest()
            yield from (digests[block] for block in blocks)


def _remote(url: str, file: DatasetReader) -> Iterator[bytes]:
    """Hashing would mean downloading. The blocks' sizes come with the header, and a server says when a file changes."""
    yield repr([size for _, size in _blocks(file)]).encode()
    try:
        headers = fetch(url, first_byte=True)[1]
    except UnreadableError:
        raise
    except GeoshipError:
        # Only GDAL has the credentials.
        headers = None
    if headers and headers["ETag"]:
        yield headers["ETag"].encode()
        return
    yield str(headers and headers["Last-Modified"]).encode()
    yield _sampled(url, file)


def _sampled(path: str, file: DatasetReader) -> bytes:
    with closing(Stack([Band(path, min(number, file.count)) for number in (1, 2, 3)])) as stack:
        return sample(stack, Window(0, 0, file.width, file.height), *block_layout(path, file)).tobytes()


def _blocks(file: DatasetReader) -> list[tuple[int, int]]:
    """The offset and size of each of a TIFF's blocks at full resolution."""
    rows, columns = (math.ceil(size / block) for size, block in zip(file.shape, file.block_shapes[0], strict=True))
    bands = [1] if file.interleaving == Interleaving.pixel else file.indexes
    if file.driver != "GTiff" or rows * columns * len(bands) > MOST_BLOCKS:
        return []
    return [tiff_block(file, *block) for block in product(bands, range(rows), range(columns))]
