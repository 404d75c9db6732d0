from pathlib import Path
from typing import Any

import click

from geoship.cli import scene_options
lazy from geoship.datasets.cutting import cut_chips
lazy from geoship.fogging.vrs import build_vrs

PATH = click.Path(path_type=Path)
OUTPUT = click.option("-o", "--output", type=PATH, required=True, metavar="DIR", help="The folder to write.")
SEED = click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Of every random choice.")
OVERWRITE = click.option("--overwrite", is_flag=True, help="Replace an earlier data set in the folder.")


@click.group("dataset")
def command() -> None:
    """Build a data set to train on."""


@command.command("vrs-sd-v2")
@click.argument("masati", type=PATH)
@OUTPUT
@click.option("--share", type=click.FloatRange(0, 1), default=0.3, show_default=True, help="Of each split to fog.")
@SEED
@OVERWRITE
def vrs_sd_v2(masati: Path, output: Path, **options: Any) -> None:
    """Rebuild the LMSD-Net paper's set from MASATI v2.

    MASATI is its folder, as its makers ship it or in YOLO layout. Prints the paper's Table 3 for the result.
    """
    click.echo(build_vrs(masati, output, **options))


@command.command("chips")
@click.argument("scenes", metavar="SCENE...", nargs=-1, required=True)
@click.option("--labels", type=PATH, multiple=True, required=True, metavar="FILE", help="Polygons. Repeatable.")
@OUTPUT
@click.option("--size", type=click.IntRange(32, 4096), default=256, show_default=True, help="A chip's side in pixels.")
@click.option("--val-share", type=click.FloatRange(0, 0.5), default=0.2, show_default=True, help="Of the ships.")
@click.option(
    "--negatives", type=click.FloatRange(0, 100), default=1.0, show_default=True, help="Empty chips for each other one."
)
@click.option("--aoi", type=PATH, metavar="FILE", help="The area that was labelled, if not the whole of each scene.")
@scene_options.bands
@SEED
@OVERWRITE
def chips(scenes: tuple[str, ...], labels: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Cut training chips from scenes and polygons.

    The labels may be in any vector format and CRS. From a reviewed ships.gpkg, `ship` rows become labels and `not_ship`
    rows hard negatives.
    """
    cut_chips(scenes, labels, output, **options)
