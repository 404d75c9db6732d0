"""Options that say how to read a scene, for every command that reads one."""

import re
from datetime import UTC, datetime
from pathlib import Path

import click


def _bands(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\s*\d+([\s,;]+\d+)*\s*", text):
        raise ValueError(f"{text!r} is not a list of band numbers. Give red, green and blue, as in 4,3,2.")
    return tuple(map(int, re.findall(r"\d+", text)))


def _time(text: str) -> datetime:
    try:
        when = datetime.fromisoformat(text.strip().upper().removesuffix("UTC").strip())
    except ValueError:
        when = None
    # A date alone would pass for midnight, and AIS would then be matched to the wrong hour.
    if when is None or not re.search(r"\d[Tt ]\d", text):
        raise ValueError(f"{text!r} is not an ISO 8601 date and time. Write it as in 2024-05-01T10:56:19Z.")
    return when.replace(tzinfo=when.tzinfo or UTC).astimezone(UTC)


aoi = click.option("--aoi", type=Path, metavar="FILE", help="Search only inside the polygons of this vector file.")
bands = click.option("--bands", type=_bands, metavar="R,G,B", help="Band numbers, from 1.  [default: by sensor]")
gsd = click.option("--gsd", type=float, metavar="METRES", help="The pixel size of a scene with no georeferencing.")
time = click.option("--time", type=_time, metavar="ISO8601", help="When a scene that does not say so was taken (UTC).")
