import json
import logging
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import click

from geoship.cli import scene_options
lazy from geoship.ais import match


@click.command("match")
@click.argument("result", type=Path, metavar="SHIPS.gpkg")
@click.option("--ais", multiple=True, required=True, type=Path, metavar="FILE", help="CSV or Parquet. Repeatable.")
@scene_options.time
@click.option("--json", "as_json", is_flag=True, help="Print the counts as JSON.")
def command(result: Path, ais: tuple[Path, ...], time: datetime | None, as_json: bool) -> None:
    """Match a result's ships to AIS.

    Each ship becomes matched, no_ais or no_coverage. Vessels that were not detected go in the layer ais_unseen.
    """
    matches = match(result, ais, time=time)
    logging.getLogger("geoship").info("%s", matches)
    if as_json:
        click.echo(json.dumps(asdict(matches)))
