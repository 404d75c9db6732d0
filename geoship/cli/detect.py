import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from geoship.cli import scene_options
lazy from geoship.detection import detect_to_file


@click.command("detect")
@click.argument("scenes", nargs=-1, required=True, metavar="SCENE...")
@click.option("-o", "--output", required=True, type=Path, metavar="FILE", help=".gpkg, .geojson, .parquet or .csv.")
@click.option("--model", default="general", show_default=True, metavar="NAME|PATH", help="See `geoship models`.")
@click.option("--min-score", type=float, metavar="S", help="The lowest score kept.  [default: the model's]")
@scene_options.aoi
@scene_options.bands
@scene_options.gsd
@scene_options.time
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", help="auto uses CUDA if it can.")
@click.option("--workers", type=int, metavar="N", help="Threads on this machine.  [default: one for each core]")
@click.option("--scheduler", "client", metavar="ADDRESS", help="Search on the Dask cluster with this scheduler.")
@click.option("--ais", multiple=True, type=Path, metavar="FILE", help="Match the ships to AIS positions. Repeatable.")
@click.option("--report", type=Path, metavar="FILE.html", help="Also write a report with a picture of each ship.")
@click.option("--thorough", is_flag=True, help="Take no shortcut that could lose a ship.")
@click.option("--overwrite", is_flag=True, help="Search scenes that are done again. Reviewed rows always stay.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@click.option("--quiet", is_flag=True, help="Print only warnings and errors.")
def command(scenes: tuple[str, ...], output: Path, as_json: bool, quiet: bool, **options: Any) -> int:
    """Find the ships in scenes.

    A SCENE is a file, a folder, a glob, a .SAFE, a .zip, a URL, or a .txt list of those.

    A GeoPackage grows in place: run the same command again to add new scenes, or to go on after a stop.
    """
    log = logging.getLogger("geoship")
    if quiet:
        log.setLevel(logging.WARNING)
    summary = detect_to_file(scenes, output, progress=not quiet, **options)
    log.info("%s", summary)
    if as_json:
        click.echo(json.dumps(asdict(summary)))
    return 1 if summary.failed else 0
