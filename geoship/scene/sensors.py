"""What geoship knows of sensors, and which bands are red, green and blue."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from rasterio.io import DatasetReader

from geoship.errors import GeoshipError

Rgb = tuple[int, int, int]
COLOURS = ("red", "green", "blue")


@dataclass(frozen=True)
class Sensor:
    name: str
    clue: str
    """A pattern in the file's name, or in the satellite or description that its tags give."""
    stacks: dict[int, Rgb] = field(default_factory=dict)
    """For a file of so many bands, which are red, green and blue, whatever its colour tags say."""
    numbers: Rgb = (4, 3, 2)
    """The n in the names Bn of its red, green and blue bands."""


SENTINEL_2 = Sensor("Sentinel-2", r"\bS2[A-D]_|T\d\d[A-Z]{3}_\d{8}T|sentinel-?2", {12: (4, 3, 2), 13: (4, 3, 2)})
LANDSAT = Sensor("Landsat 8-9", r"L[CO]0[89]_L[12]", {7: (4, 3, 2)})
OLD_LANDSAT = Sensor("Landsat 4-7", r"L[ET]0[457]_L[12]", {6: (3, 2, 1)}, numbers=(3, 2, 1))
PLANET = Sensor(
    "PlanetScope",
    r'\d{8}_\d{6}_(\d\d?_)?[0-9a-f]{4}_[13]B|AnalyticMS|_BGRN_|planetscope|"atmospheric_correction"',
    {4: (3, 2, 1), 8: (6, 4, 2)},
)
NAIP = Sensor("NAIP", r"\bm_\d{7}_[ns][ew]_|\bnaip", {4: (1, 2, 3)})
UNKNOWN = Sensor("unknown", "")
SENSORS = (
    SENTINEL_2,
    LANDSAT,
    OLD_LANDSAT,
    Sensor("RapidEye", r"_RE[1-5]_", {5: (3, 2, 1)}),
    Sensor("SkySat", r"_ssc?\d+(d\d)?_", {4: (3, 2, 1)}),
    PLANET,
    Sensor("WorldView", r"\d\d[A-Z]{3}\d{8}-[MSP][123]|\bWV0?[1-4](?!\d)|worldview", {4: (3, 2, 1), 8: (5, 3, 2)}),
    NAIP,
    UNKNOWN,
)

RADAR = r"\bS1[A-D][_-]|sentinel-?1|(\b|_)(VV|VH|HH|HV|sigma0|gamma0|SAR)(\b|_)"
ELEVATION = r"(\b|_)(DEM|DSM|DTM|SRTM\w*|elevation|bathymetry)(\b|_)"


def identify(clues: str) -> Sensor:
    return next(sensor for sensor in SENSORS if re.search(sensor.clue, clues, re.IGNORECASE))


def band_label(name: str | None) -> str:
    """`red`, `green`, `blue`, `b4` and so on, however a provider spells them."""
    name = (name or "").lower().strip()
    if colour := re.fullmatch(r"(?:.*[_ (:])?(?<!near.)(?<!infra.)(?<!coastal.)(red|green|blue)(?: band|\))?", name):
        return colour[1]
    if number := re.match(r"(?:sr_)?b0?(\d+a?)(\b|_)", name):
        return f"b{number[1]}"
    return dict(zip("rgb", COLOURS, strict=True)).get(name, name)


def choose_bands(shown: str, file: DatasetReader, sensor: Sensor, asked: Sequence[int] | None) -> tuple[Rgb, str]:
    """The numbers of the red, green and blue bands, and how they are known."""
    if asked:
        if len(asked) not in (1, 3) or not all(1 <= number <= file.count for number in asked):
            raise GeoshipError(f"{shown}: --bands takes three numbers, or one for grey, from 1 to {file.count}.")
        red, green, blue = (*asked, *asked, *asked)[:3]
        return (red, green, blue), "--bands"
    tags = [colour.name for colour in file.colorinterp]
    if file.count == 1 or tags[1:] == ["alpha"]:
        return (1, 1, 1), "a palette" if tags[0] == "palette" else "the only band"
    labels = [band_label(name) for name in file.descriptions]
    if rgb := _find(COLOURS, labels):
        return rgb, "band names"
    if labels[:6] == ["b1", "b2", "b3", "b4", "b5", "b7"]:
        sensor = OLD_LANDSAT
    # Some programs call any bands b1, b2, b3..., so those are a sensor's own only if the sensor is known.
    counted = labels == [f"b{n + 1}" for n in range(file.count)]
    if (sensor is not UNKNOWN or not counted) and (rgb := _find([f"b{n}" for n in sensor.numbers], labels)):
        return rgb, "band names"
    # Planet's 8-bit "visual" files are RGB with alpha.
    visual = file.dtypes[0] == "uint8" and tags == [*COLOURS, "alpha"]
    if file.count in sensor.stacks and (sensor is NAIP or not visual):
        return sensor.stacks[file.count], f"{sensor.name}'s order"
    other = any(re.fullmatch(r"b\d+a?|red|green|blue|.*(nir|swir|infra).*", label) for label in labels[:3])
    if counted or not other:
        if rgb := _find(COLOURS, tags):
            return rgb, "colour tags"
        if file.count == 3 or tags[3:] == ["alpha"]:
            return (1, 2, 3), "their order"
        if file.count in SENTINEL_2.stacks:
            return SENTINEL_2.stacks[file.count], f"{SENTINEL_2.name}'s order"
    raise band_doubt(shown, file.count, f"nothing says which of its {file.count} bands are red, green and blue")


def band_doubt(shown: str, count: int, cause: str) -> GeoshipError:
    orders = {each.stacks[count]: each.name for each in SENSORS if count in each.stacks}
    examples = "; ".join(f"{red},{green},{blue} for {name}" for (red, green, blue), name in orders.items())
    hint = f" ({examples})" if orders else ""
    return GeoshipError(f"{shown}: {cause}. Give --bands R,G,B{hint}.")


def _find(wanted: Sequence[str], labels: list[str]) -> Rgb | None:
    if not all(label in labels for label in wanted):
        return None
    red, green, blue = (labels.index(label) + 1 for label in wanted)
    return red, green, blue
