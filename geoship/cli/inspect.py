import json
from pathlib import Path
from typing import Any

import click

from geoship.cli import scene_options
lazy from geoship.models import load_model
lazy from geoship.scene import survey
lazy from geoship.scene.inspection import as_text, summarise, write_preview


@click.command("inspect")
@click.argument("source", metavar="SCENE")
@click.option("--model", default="general", show_default=True, metavar="NAME|PATH", help="Whose tiles to count.")
@scene_options.aoi
@scene_options.bands
@scene_options.gsd
@scene_options.time
@click.option("--preview", type=Path, metavar="FILE.png", help="Save a picture of what the network will see.")
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
def command(source: str, model: str, preview: Path | None, as_json: bool, **options: Any) -> None:
    """Say what detect would do with a scene, and why."""
    scene = survey(source, **options)
    summary = summarise(scene, load_model(model).card)
    click.echo(json.dumps(summary) if as_json else as_text(summary))
    if preview:
        write_preview(scene, preview)
