"""Opening rasters with GDAL: only plain formats, no connection unasked, and no damage passed over."""

import logging
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from xml.etree import ElementTree

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError
from rasterio.io import DatasetReader

from geoship.errors import GeoshipError, UnreadableError
from geoship.scene.files import absolute, gdal_path, is_file, open_bytes, read_text
from geoship.scene.remote import STALLED_S, check_link, is_remote, retry_options, safe_source, scrubbed

SEQUENTIAL_DRIVERS = ["JPEG", "PNG", "GIF", "BIGGIF", "WEBP"]
DRIVERS = ["GTiff", "JP2OpenJPEG", "JP2KAK", "NITF", "HFA", "BMP", *SEQUENTIAL_DRIVERS]
"""Formats that hold their own pixels. Many of GDAL's others are small files that name a server."""
TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MAGIC = (*TIFF_MAGIC, b"\xff\xd8\xff", b"\x89PNG", b"\0\0\0\x0cjP", b"\xffO\xffQ", b"NITF", b"EHFA")
GDAL_ERRORS = (RasterioIOError, CPLE_BaseError)

_DAMAGE = re.compile("Premature end|Corrupt JPEG data: (?!.*extraneous)|IO error during reading", re.IGNORECASE)
_thread = threading.local()


def _overhear(record: logging.LogRecord) -> bool:
    """Take credentials out of what rasterio logs, and note damage that GDAL only warns of."""
    record.msg, record.args = scrubbed(record.getMessage()), None
    if _DAMAGE.search(record.msg):
        _thread.damage = record.msg
    return True


for _module in ("_env", "_err", "_base", "_io", "env"):
    logging.getLogger(f"rasterio.{_module}").addFilter(_overhear)
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module=r"geoship\.scene\.|rasterio\.features")


@contextmanager
def strictly() -> Iterator[None]:
    """GDAL's settings for one call, in this thread. Pixels that a decoder made up raise RasterioIOError."""
    _thread.damage = None
    with rasterio.Env(
        GDAL_NUM_THREADS=1,
        GDAL_ERROR_ON_LIBJPEG_WARNING=True,
        # This shortcut reads a truncated PNG with no complaint.
        GDAL_PNG_WHOLE_IMAGE_OPTIM=False,
        GDAL_HTTP_LOW_SPEED_TIME=STALLED_S,
        GDAL_HTTP_LOW_SPEED_LIMIT=1,
        # Otherwise the process remembers a URL's bytes, and its failures, for ever.
        CPL_VSIL_CURL_NON_CACHED="/vsicurl:/vsis3/",
        **retry_options(),
    ):
        yield
    damage, _thread.damage = _thread.damage, None
    if damage:
        raise RasterioIOError(damage)


@contextmanager
def explained(shown: str) -> Iterator[None]:
    """GDAL reads parts of a header, and the files beside it, only when they are first asked about."""
    try:
        yield
    except GDAL_ERRORS as error:
        raise UnreadableError(
            f"{shown}: it, or the metadata beside it, is corrupt ({scrubbed(str(error))}). Copy or download it again."
        ) from None


def open_raster(path: str) -> DatasetReader:
    """Close it with `close` or `closing`: rasterio's own `with` ties a handle to one thread."""
    drivers = [*DRIVERS, "VRT"] if is_remote(path) or vrt_sources(path) is not None else DRIVERS
    try:
        with strictly():
            return DatasetReader(gdal_path(path), driver=drivers, sharing=False)
    except GDAL_ERRORS as error:
        raise _explain(path, scrubbed(str(error))) from None


def vrt_sources(path: str, within: tuple[str, ...] = ()) -> list[str] | None:
    """Every raster under a local VRT, each checked before GDAL can follow it. None for any other local file."""
    if not is_file(path):
        where = f"{within[-1]}: its source {path} does not exist" if within else f"{path}: no such file"
        raise GeoshipError(f"{where}. Check the path.")
    # GDAL opens these with any driver at all.
    for sidecar in (path + suffix for suffix in (".msk", ".MSK", ".ovr", ".OVR")):
        if is_file(sidecar) and not _start(sidecar).startswith(TIFF_MAGIC):
            raise GeoshipError(f"{sidecar}: a mask or overview file must be a TIFF. Remove it.")
    if b"<VRTDataset" not in _start(path):
        return None
    if path in within:
        raise GeoshipError(f"{path}: the VRT is its own source. Build it again.")
    sources = []
    for source in dict.fromkeys(_links(path)):
        nested = vrt_sources(source, (*within, path))
        if nested is None:
            with closing(open_raster(source)) as file:
                check_link(source, file.tags(ns="OVERVIEWS").get("OVERVIEW_FILE", ""))
        sources += [source, *(nested or [])]
    return sources


def _links(vrt: str) -> Iterator[str]:
    """The local files that a VRT names. GDAL ignores letter case, and takes an attribute for an element."""
    try:
        root = ElementTree.fromstring(read_text(vrt))
    except ElementTree.ParseError as error:
        raise GeoshipError(f"{vrt}: not valid XML ({error}). Build the VRT again.") from None
    for element in root.iter():
        attributes = {name.lower(): value for name, value in element.attrib.items()}
        tag, key = element.tag.rpartition("}")[2].lower(), attributes.get("key", "").lower()
        if tag == "mdi" and not key.endswith(("_dataset", "_file")):
            continue
        for name, value in [(key or tag, (element.text or "").strip()), *attributes.items()]:
            if link := re.search(r"\w+://.*|/vsi(?!zip/|tar/)\w+[/?].*", value):
                check_link(vrt, link[0])
            elif name in ("sourcefilename", "dempath", "root_path", "overview_file") or name.endswith("dataset"):
                relative = attributes.get("relativetovrt", "0") != "0"
                value = re.sub("^/vsi(zip|tar)/", "", value)
                if value:
                    yield absolute(Path(vrt).parent / value if relative else value)


def _start(path: str) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(1024)


def _explain(path: str, cause: str) -> GeoshipError:
    shown, remote = safe_source(path), is_remote(path)
    if re.search("TIFF[A-Z]|libjpeg|libpng", cause) if remote else _start(path).startswith(MAGIC):
        fix = "Run again, in case the server failed" if remote else "Copy or download it again"
        return UnreadableError(f"{shown}: the file is truncated or corrupt ({cause.removeprefix('vsicurl ')}). {fix}.")
    if remote and "not recognized as" not in cause:
        hint = "; a public bucket needs AWS_NO_SIGN_REQUEST=YES" if path.startswith("s3") else ""
        kind = GeoshipError if re.search(r"code: 4\d\d|not exist|credentials|denied", cause, re.I) else UnreadableError
        return kind(f"{shown}: could not be fetched ({cause}). Check the address and your access{hint}.")
    return GeoshipError(f"{shown}: not a raster that geoship reads. Give a GeoTIFF, JPEG 2000, JPEG, PNG or VRT file.")


def block_layout(path: str, file: DatasetReader) -> tuple[tuple[int, int], bool]:
    """The rows and columns that are decoded together, and whether decoding must start from the top."""
    rows, columns = file.block_shapes[0]
    if file.driver == "VRT" and not is_remote(path):
        # A VRT's own blocks are nominal.
        for source in (vrt_sources(path) or [])[:1]:
            with closing(open_raster(source)) as inner:
                (rows, columns), sequential = block_layout(source, inner)
                return (rows, file.width if columns >= inner.width else columns), sequential
    # GDAL shows a compressed TIFF of one strip as rows, all but the first of which have no place in the file.
    in_rows = file.driver == "GTiff" and rows == 1 < file.height
    one_strip = in_rows and tiff_block(file, 1, 0, 0)[0] > 0 == tiff_block(file, 1, 1, 0)[0]
    return (rows, columns), file.driver in SEQUENTIAL_DRIVERS or one_strip


def tiff_block(file: DatasetReader, band: int, row: int, column: int) -> tuple[int, int]:
    """Its offset and size in bytes, or zeros if it is not in the file."""
    offset, size = (file.get_tag_item(f"BLOCK_{what}_{column}_{row}", "TIFF", band) for what in ("OFFSET", "SIZE"))
    return int(offset or 0), int(size or 0)
