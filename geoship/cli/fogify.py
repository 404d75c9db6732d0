from pathlib import Path

import click

lazy from geoship.fogging.arrays import Weather
lazy from geoship.fogging.inputs import fog_path

PATH = click.Path(path_type=Path)


@click.command("fogify")
@click.argument("source", metavar="INPUT", type=PATH)
@click.option("-o", "--output", type=PATH, help="A file for one image or scene, or else a folder.")
@click.option("--share", type=click.FloatRange(0, 1), default=0.3, show_default=True, help="Of each split to fog.")
@click.option("--beta", type=float, help="Thickness. By default drawn for each image, from 0.01 to 0.16.")
@click.option("--light", type=float, help="Brightness as a fraction of white. By default drawn, from 0.8 to 1.")
@click.option("--seed", default=0, show_default=True, help="The same seed gives the same fog.")
@click.option("--preview", type=PATH, metavar="FILE.png", help="Show one image clear and in seven fogs.")
@click.option("--workers", type=click.IntRange(1), help="Threads. By default one for each core.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier output.")
def command(
    source: Path,
    output: Path | None,
    share: float,
    beta: float | None,
    light: float | None,
    seed: int,
    preview: Path | None,
    workers: int | None,
    overwrite: bool,
) -> None:
    """Add simulated fog to images, scenes or data sets.

    INPUT is an image, a GeoTIFF, a folder or a data.yaml. It is never changed. A data set comes out in the same layout,
    with its labels and a manifest, fog.json.

    \b
    geoship fogify scene.tif -o foggy.tif
    geoship fogify ships/data.yaml -o ships-in-fog
    """
    if not (output or preview):
        raise click.UsageError("Give -o OUTPUT, or --preview FILE.png.", click.get_current_context())

    weather = Weather(seed, beta, light)
    fog_path(source, output, weather, share=share, preview=preview, overwrite=overwrite, workers=workers)
