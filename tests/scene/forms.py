"""One scene, written in every form in which providers deliver them."""

import json
import shutil
import warnings
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp, Resampling
from rasterio.rpc import RPC
from rasterio.warp import calculate_default_transform, reproject, transform

TIME = datetime(2024, 5, 1, 11, 8, 38, tzinfo=UTC)
S2 = "T31TEJ_20240501T105631"
LANDSAT = "LC09_L2SP_197030_20240501_20240502_02_T1"
PLANET = "20240501_110838_12_24ab"
SHIPS = [(60, 70), (150, 90), (90, 160)]
"""Centres, in pixels. The first is red."""


@dataclass(frozen=True)
class Truth:
    reflectance: np.ndarray
    """Red, green and blue planes. NaN where there is no picture."""
    grid: Affine
    crs: str

    @property
    def byte(self):
        return self.counts(255 / 0.3, top=255).astype("uint8")

    def counts(self, gain=10000, offset=0, top=65535):
        return np.nan_to_num(np.clip(self.reflectance * gain + offset, 1, top).round()).astype("uint16")

    def lonlat(self, xy):
        return np.column_stack(transform(self.crs, "EPSG:4326", *(self.grid @ np.transpose(xy))))


def harbour(crs="EPSG:32631", corner=(500000, 4800000), land=True):
    """Blue sea with three ships, and a shore along the bottom."""
    rng = np.random.default_rng(0)
    pixels = np.array([0.02, 0.04, 0.06])[:, None, None] + rng.normal(0, 0.002, (3, 220, 240))
    if land:
        pixels[:, 195:] = np.array([0.26, 0.22, 0.18])[:, None, None] + rng.normal(0, 0.01, (1, 25, 240))
    for (x, y), colour in zip(SHIPS, [(0.28, 0.1, 0.08), (0.28,) * 3, (0.25,) * 3], strict=True):
        pixels[:, y - 2 : y + 2, x - 9 : x + 9] = np.array(colour)[:, None, None]
    return Truth(pixels, Affine(10, 0, corner[0], 0, -10, corner[1]), crs)


def write(path, planes, truth=None, *, names=None, colours=None, tags=None, edit=None, **profile):
    path.parent.mkdir(parents=True, exist_ok=True)
    planes = np.asarray(planes)
    profile = ({"crs": truth.crs, "transform": truth.grid} if truth else {}) | profile
    count, height, width = planes.shape
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path, "w", width=width, height=height, count=count, dtype=planes.dtype, **profile) as file,
    ):
        if colours:
            file.colorinterp = [ColorInterp[name] for name in colours.split()]
        file.write(planes)
        file.update_tags(**tags or {})
        if names:
            file.descriptions = names.split()
        if edit:
            edit(file)
    return path


def spread(planes, count, rgb):
    """A stack of so many bands, with these at the numbers `rgb` and a flat decoy in the rest."""
    stack = np.full((count, *planes.shape[1:]), planes.max() // 2, planes.dtype)
    stack[np.subtract(rgb, 1)] = planes
    return stack


def safe(folder, truth, level="2A", offset=1000, quantum=10000):
    root = folder / f"S2B_MSIL{level}_20240501T105631_N0510_R094_T31TEJ_20240501T140000.SAFE"
    granule = root / "GRANULE" / f"L{level}_T31TEJ_A037000_20240501T110000"
    lossless = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
    pattern = f"IMG_DATA/R10m/{S2}_{{}}_10m.jp2" if level == "2A" else f"IMG_DATA/{S2}_{{}}.jp2"
    for name, plane in zip(["B04", "B03", "B02"], truth.counts(quantum, offset), strict=True):
        write(granule / pattern.format(name), [plane], truth, **lossless)
        if level == "2A":
            coarse = replace(truth, grid=truth.grid @ Affine.scale(2))
            write(granule / f"IMG_DATA/R20m/{S2}_{name}_20m.jp2", [plane[::2, ::2]], coarse, **lossless)
    write(granule / pattern.format("TCI"), truth.byte, truth, **lossless)
    quantity, added = ("BOA_QUANTIFICATION", "BOA") if level == "2A" else ("QUANTIFICATION", "RADIO")
    (root / f"MTD_MSIL{level}.xml").write_text(
        f'<P><QUANTIFICATION_VALUES_LIST><{quantity}_VALUE unit="none">{quantum}</{quantity}_VALUE>'
        + "</QUANTIFICATION_VALUES_LIST>"
        + f'<{added}_ADD_OFFSET band_id="0">{-offset}</{added}_ADD_OFFSET>' * bool(offset)
        + "</P>"
    )
    (granule / "MTD_TL.xml").write_text(
        '<T><SENSING_TIME metadataLevel="Standard">2024-05-01T11:08:38Z</SENSING_TIME></T>'
    )
    return root


def archived(product, kind):
    inside = (product.parent, product.name) if kind == "zip" else (product, ".")
    return Path(shutil.make_archive(f"{product}_order", kind, *inside))


def band_folder(folder, truth):
    for name, plane in zip(["B04", "B03", "B02", "B08"], spread(truth.counts(), 4, (1, 2, 3)), strict=True):
        write(folder / "bands" / f"{name}.tif", [plane], truth)
    return folder / "bands"


def landsat(folder, truth, name=LANDSAT, numbers=(4, 3, 2)):
    planes = truth.counts(1 / 2.75e-5, 0.2 / 2.75e-5) if "L2" in name else truth.counts(0.5 / 2e-5, 0.1 / 2e-5)
    for number, plane in enumerate(spread(planes, 5, numbers), 1):
        write(folder / name / f"{name}_{'SR_' * ('L2' in name)}B{number}.TIF", [plane], truth, nodata=0)
    lines = ["DATE_ACQUIRED = 2024-05-01", 'SCENE_CENTER_TIME = "11:08:38.0000000Z"', "SUN_ELEVATION = 30.0"]
    (folder / name / f"{name}_MTL.txt").write_text("\n".join(lines))
    return folder / name


def planet(folder, truth):
    path = folder / f"{PLANET}_3B_AnalyticMS.tif"
    coefficient = "<ps:reflectanceCoefficient>2e-05</ps:reflectanceCoefficient>"
    path.with_name(f"{path.stem}_metadata.xml").write_text(f"<ps:E>{coefficient * 4}</ps:E>")
    return write(path, spread(truth.counts(1 / 2e-5), 4, (3, 2, 1)), truth, photometric="RGB", nodata=0)


def worldview(folder, truth):
    lines = ["BEGIN_GROUP = IMAGE_1", 'satId = "WV03";', "firstLineTime = 2024-05-01T11:08:38.000000Z;"]
    (folder / "order.IMD").write_text("\n".join([*lines, "END_GROUP = IMAGE_1", "END;"]))
    return write(folder / "order.TIF", spread(truth.counts(2047 / 0.6, top=2047), 8, (5, 3, 2)), truth)


def naip(folder, truth, name="m_4208701_ne_16_060_20240501.tif"):
    # Water is black in the near infrared.
    infrared = np.where(truth.byte[0] < np.median(truth.byte[0]) + 10, 0, truth.byte[1])
    return write(folder / name, [*truth.byte, infrared], truth, colours="red green blue alpha")


def stac(folder, truth, base="."):
    assets = {}
    for colour, plane in zip(["red", "green", "blue"], truth.counts(offset=1000), strict=True):
        write(folder / "assets" / f"{colour}.tif", [plane], truth)
        assets[colour] = {"href": f"{base}/assets/{colour}.tif", "raster:bands": [{"scale": 1e-4, "offset": -0.1}]}
    item = {"type": "Feature", "id": "an-item", "properties": {"datetime": "2024-05-01T11:08:38Z"}, "assets": assets}
    (folder / "item.json").write_text(json.dumps(item))
    return folder / "item.json"


def vrt(folder, truth):
    rasterio.shutil.copy(write(folder / "under.tif", truth.counts(), truth), folder / "a.vrt", driver="VRT")
    return folder / "a.vrt"


def world_file(folder, truth):
    a, b, _, d, e, _ = truth.grid[:6]
    path = write(folder / "a.png", truth.byte, crs=truth.crs)
    (folder / "a.pgw").write_text("\n".join(map(str, [a, d, b, e, *(truth.grid @ (0.5, 0.5))])))
    return path


def palette(folder, truth):
    red, green, blue = (truth.byte // 8).astype("uint16")
    colours = {n: (n // 1024 * 8 + 4, n // 32 % 32 * 8 + 4, n % 32 * 8 + 4) for n in range(2**15)} | {0: (0, 0, 0)}
    index = red * 1024 + green * 32 + blue
    return write(folder / "a.tif", [index], truth, photometric="palette", edit=lambda f: f.write_colormap(1, colours))


def collared(truth, width=70):
    """With a slanted collar, outside the picture."""
    planes = np.pad(truth.reflectance, ((0, 0), (width, 0), (width, 0)), mode="edge")
    rows, columns = np.indices(planes.shape[1:])
    planes[:, (rows < width * (1 - columns / columns.max())) | (columns < width * (1 - rows / rows.max()))] = np.nan
    return replace(truth, reflectance=planes, grid=truth.grid @ Affine.translation(-width, -width))


def filled(folder, truth, value, dtype="uint8", **profile):
    truth = collared(truth)
    planes = truth.byte if dtype == "uint8" else truth.reflectance if dtype == "float32" else truth.counts()
    return write(folder / "a.tif", np.where(np.isnan(truth.reflectance), value, planes.astype(dtype)), truth, **profile)


def masked(folder, truth, how):
    truth = collared(truth)
    mask = np.isfinite(truth.reflectance[0]) * np.uint8(255)
    planes = np.where(mask, truth.byte, np.uint8(200))
    if how == "alpha":
        return write(folder / "a.tif", [*planes, mask], truth, colours="red green blue alpha")
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=how == "internal"):
        return write(folder / "a.tif", planes, truth, edit=lambda file: file.write_mask(mask))


def warped(folder, truth, crs=None, change=None):
    """In another CRS, or on the grid that `change` makes of its own."""
    height, width = truth.reflectance.shape[1:]
    crs = crs or truth.crs
    bounds = (*(truth.grid @ (0, height)), *(truth.grid @ (width, 0)))
    grid = calculate_default_transform(truth.crs, crs, width, height, *bounds)[0] @ (change or Affine.identity())
    corners = truth.grid @ np.array([[0, width, width, 0], [0, 0, height, height]])
    pixels = np.array(~grid @ np.array(transform(truth.crs, crs, *corners)))
    grid @= Affine.translation(*pixels.min(axis=1))
    planes = np.zeros((3, *np.ptp(pixels, axis=1).round().astype(int)[::-1]), "uint16")
    places = {"src_transform": truth.grid, "src_crs": truth.crs, "dst_transform": grid, "dst_crs": crs}
    reproject(truth.counts(), planes, resampling=Resampling.lanczos, src_nodata=0, **places)
    return write(folder / "a.tif", planes, Truth(planes, grid, crs), nodata=0)


def _tie_points(truth):
    height, width = truth.reflectance.shape[1:]
    xy = np.stack(np.meshgrid(np.linspace(0, width, 4), np.linspace(0, height, 4)), -1).reshape(-1, 2)
    return xy, truth.lonlat(xy)


def gcps(folder, truth):
    points = [GroundControlPoint(y, x, lon, lat) for (x, y), (lon, lat) in zip(*_tie_points(truth), strict=True)]
    return write(folder / "a.tif", truth.byte, gcps=points, crs="EPSG:4326")


def rpcs(folder, truth):
    xy, lonlat = _tie_points(truth)
    middle = lonlat.mean(axis=0)
    lon, lat = (lonlat - middle).T
    terms = np.column_stack([lon**0, lon, lat, 0 * lon, lon * lat, 0 * lon, 0 * lon, lon**2, lat**2])
    # RPCs count from the centre of the first pixel.
    sample, line = (np.pad(fit, (0, 11)).tolist() for fit in np.linalg.lstsq(terms, xy - 0.5)[0].T)
    one = [1] + [0] * 19
    model = RPC(0, 1, middle[1], 1, one, line, 0, 1, middle[0], 1, one, sample, 0, 1)
    return write(folder / "a.tif", truth.byte, rpcs=model)


def plain(planes, name="a.tif", **options):
    return lambda folder, truth: write(folder / name, planes(truth), truth, **options)


def declared(file):
    file.scales, file.offsets = [2.75e-5] * 3, [-0.2] * 3


TIMED = {
    "L2A SAFE": safe,
    "L1C SAFE, no offset": lambda f, t: safe(f, t, "1C", offset=0),
    "L1C SAFE of 2015": lambda f, t: safe(f, t, "1C", offset=0, quantum=1000),
    "zipped SAFE": lambda f, t: archived(safe(f, t), "zip"),
    "SAFE by its XML": lambda f, t: safe(f, t) / "MTD_MSIL2A.xml",
    "TCI in a SAFE": lambda f, t: next(safe(f, t).rglob("*TCI*")),
    "Landsat 9 L2": landsat,
    "Landsat 9 L1": lambda f, t: landsat(f, t, LANDSAT.replace("L2SP", "L1TP")),
    "Landsat 7 L2": lambda f, t: landsat(f, t, LANDSAT.replace("LC09", "LE07"), (3, 2, 1)),
    "Landsat tar": lambda f, t: archived(landsat(f, t), "tar"),
    "Planet, 4 bands": planet,
    "Planet, 8 bands": plain(lambda t: spread(t.counts(), 8, (6, 4, 2)), f"{PLANET}_3B_AnalyticMS_SR_8b.tif"),
    "Planet visual": plain(lambda t: [*t.byte, t.byte[0] * 0 + 255], f"{PLANET}_3B_Visual.tif"),
    "WorldView": worldview,
    "STAC item": stac,
}
"""Forms that say when they were taken."""
GREY = {
    "panchromatic": plain(lambda t: t.counts().mean(axis=0, keepdims=True).astype("uint16")),
    "panchromatic floats": plain(lambda t: t.reflectance.mean(axis=0, keepdims=True).astype("float32")),
}
COLLARED = {
    "nodata 0": lambda f, t: filled(f, t, 0, "uint16", nodata=0),
    "nodata -9999": lambda f, t: filled(f, t, -9999, "int16", nodata=-9999),
    "nodata 65535": lambda f, t: filled(f, t, 65535, "uint16", nodata=65535),
    "nodata 255": lambda f, t: filled(f, t, 255, nodata=255),
    "NaN": lambda f, t: filled(f, t, np.nan, "float32"),
    "lowest float": lambda f, t: filled(f, t, -3.4e38, "float32"),
    "black collar": lambda f, t: filled(f, t, 0),
    "white collar": lambda f, t: filled(f, t, 255),
    "white collar, lossy": lambda f, t: filled(f, t, 255, compress="jpeg", jpeg_quality=95),
    "alpha": lambda f, t: masked(f, t, "alpha"),
    "internal mask": lambda f, t: masked(f, t, "internal"),
    "external mask": lambda f, t: masked(f, t, "external"),
}
RADIOMETRIC = {
    "8-bit": plain(lambda t: t.byte),
    "8-bit in uint16": plain(lambda t: t.byte.astype("uint16")),
    "8-bit over 255": plain(lambda t: t.byte / 255),
    "8-bit times 257": plain(lambda t: t.byte.astype("uint16") * 257),
    "reflectance": plain(lambda t: t.counts()),
    "reflectance + 1000": plain(lambda t: t.counts(offset=1000)),
    "int32": plain(lambda t: t.counts().astype("int32")),
    "11-bit": plain(lambda t: t.counts(2047 / 0.3, top=2047)),
    "float32": plain(lambda t: t.reflectance.astype("float32")),
    "float64 + 0.1": plain(lambda t: t.reflectance + 0.1),
    "declared scale": plain(lambda t: t.counts(1 / 2.75e-5, 0.2 / 2.75e-5), edit=declared),
}
FORMS = {
    **TIMED,
    **GREY,
    **COLLARED,
    **RADIOMETRIC,
    "band folder": band_folder,
    "12 bands": plain(lambda t: spread(t.counts(), 12, (4, 3, 2))),
    "13 bands": plain(lambda t: spread(t.counts(), 13, (4, 3, 2)), interleave="band"),
    "names B2 B3 B4 B8": plain(lambda t: spread(t.counts(), 4, (3, 2, 1)), names="B2 B3 B4 B8", photometric="RGB"),
    "names of Landsat 7": plain(lambda t: spread(t.counts(), 6, (3, 2, 1)), names="B1 B2 B3 B4 B5 B7"),
    "names of Planet": plain(
        lambda t: spread(t.counts(), 8, (6, 4, 2)), names="coastal_blue blue green_i green yellow red rededge nir"
    ),
    "names blue green red": plain(lambda t: t.byte[::-1], names="Blue Green Red"),
    "tags blue green red": plain(lambda t: t.counts()[::-1], colours="blue green red"),
    "RGB and NIR": plain(lambda t: spread(t.counts(), 4, (1, 2, 3)), photometric="RGB"),
    "NAIP": naip,
    "NAIP renamed": lambda f, t: naip(f, t, "a.tif"),
    "VRT": vrt,
    "COG": plain(lambda t: t.counts(), driver="COG", blocksize=128),
    "JPEG 2000": plain(lambda t: t.byte, "a.jp2", reversible=True, quality=100),
    "JPEG and .aux.xml": plain(lambda t: t.byte, "a.jpg", quality=98),
    "PNG and world file": world_file,
    "palette": palette,
    "degrees": lambda f, t: warped(f, t, "EPSG:4326"),
    "feet": lambda f, t: warped(f, t, "+proj=tmerc +lon_0={} +lat_0={} +units=us-ft".format(*t.lonlat([(0, 0)])[0])),
    "Web Mercator": lambda f, t: warped(f, t, "EPSG:3857"),
    "polar": lambda f, t: warped(f, t, "EPSG:3413"),
    "rotated": lambda f, t: warped(f, t, change=Affine.rotation(30)),
    "south up": lambda f, t: warped(f, t, change=Affine.scale(1, -1)),
    "oblong pixels": lambda f, t: warped(f, t, change=Affine.scale(0.7, 1.2)),
    "GCPs": gcps,
    "RPCs": rpcs,
}
