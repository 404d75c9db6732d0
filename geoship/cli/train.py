from typing import Any

import click

from geoship.errors import need_torch
lazy from geoship.bars import share_lock
lazy from geoship.training import train


@click.command("train")
@click.argument("data", metavar="DATA.yaml")
@click.option("-o", "--output", "run", required=True, metavar="RUN", help="A new folder. It becomes a model.")
@click.option(
    "--model",
    default="general",
    show_default=True,
    metavar="NAME|PATH|RECIPE",
    help="A model to fine-tune, or a recipe.",
)
@click.option("--from-scratch", is_flag=True, help="Take the model's network but not its weights.")
@click.option("--minutes", type=click.FloatRange(0, min_open=True), metavar="N", help="Train for this long.")
@click.option("--epochs", type=click.IntRange(1, 100_000), metavar="N", help="Or for this many epochs.")
@click.option("--resume", is_flag=True, help="Go on with the run in RUN.")
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", show_default=True)
def command(data: str, run: str, **options: Any) -> None:
    """Train or fine-tune a model on a data set."""
    need_torch("train")
    share_lock()
    progress = train(data, run, **options)
    click.echo(
        f"{progress.epoch:.1f} epochs in {progress.seconds / 60:.1f} minutes. Use it with --model {run}", err=True
    )
