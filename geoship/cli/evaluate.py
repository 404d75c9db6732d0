from pathlib import Path
from typing import Any

import click

lazy from geoship.evaluation import tables
lazy from geoship.evaluation.models import evaluate_model
lazy from geoship.evaluation.results import score_result

PATH = click.Path(path_type=Path)
VECTORS = (".gpkg", ".geojson", ".parquet", ".shp", ".fgb")
FOR_CHIPS = ("model", "split", "device", "predictions", "plots")


@click.command("evaluate")
@click.argument("source", metavar="DATA.yaml|SHIPS.gpkg", type=PATH)
@click.option("--model", metavar="NAME|PATH", help="Chips: a bundled model or a run's folder.  [default: general]")
@click.option("--split", type=click.Choice(["train", "val", "test"]), help="Chips: what to score.  [default: val]")
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), help="Chips: where to run.  [default: auto]")
@click.option("--predictions", type=PATH, metavar="FILE.json", help="Chips: save the detections as COCO results.")
@click.option("--plots", type=PATH, metavar="DIR", help="Chips: save curves, a confusion matrix and the worst errors.")
@click.option("--truth", type=PATH, multiple=True, metavar="FILE", help="Scenes: the true ships. Repeatable.")
@click.option(
    "--ignore", type=PATH, multiple=True, metavar="FILE", help="Scenes: areas of no false alarms. Repeatable."
)
@click.option(
    "--ignore-under",
    "ignore_under_m",
    type=click.FloatRange(0),
    metavar="METRES",
    help="Scenes: a shorter detection is no false alarm.",
)
@click.option(
    "--gsd",
    "gsd_m",
    type=click.FloatRange(0, 1e5, min_open=True),
    metavar="METRES",
    help="Scenes: the pixel size, for a result that is not a GeoPackage.",
)
@click.option("--json", "json", is_flag=True, help="Print the scores as JSON.")
def command(source: Path, json: bool, **options: Any) -> None:
    """Score a model on chips, or a result against labels.

    \b
    geoship evaluate data.yaml --model runs/mine --plots plots
    geoship evaluate ships.gpkg --truth labels.geojson
    """
    given = {name: value for name, value in options.items() if value not in (None, ())}
    on_scenes = "truth" in given or source.suffix.lower() in VECTORS
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in given and (option.name in FOR_CHIPS) == on_scenes:
            kind = "a data set" if on_scenes else "a result, with --truth"
            raise click.UsageError(f"{option.opts[0]} is for scoring {kind}.", context)
    if on_scenes and "truth" not in given:
        raise click.UsageError(f"{source}: scoring a result needs labels. Give them with --truth FILE.", context)

    if on_scenes:
        total, scenes = score_result(source, **given)
        click.echo(tables.as_json(total, scenes=scenes) if json else tables.scene_table(total, scenes))
    else:
        scores = evaluate_model(source, **given)
        click.echo(tables.as_json(scores) if json else tables.chip_table(scores))
