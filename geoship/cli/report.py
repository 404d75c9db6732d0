import logging
from pathlib import Path

import click

lazy from geoship.report import write_report


@click.command("report")
@click.argument("result", type=Path, metavar="SHIPS.gpkg")
@click.option("-o", "--output", type=Path, metavar="FILE.html", help="The page.  [default: beside the result]")
def command(result: Path, output: Path | None) -> None:
    """Make a web page of a result.

    It is one file that works offline, with an overview of each scene and a picture of each ship.
    """
    page = output or result.with_suffix(".html")
    write_report(result, page)
    logging.getLogger("geoship").info("Wrote %s.", page)
