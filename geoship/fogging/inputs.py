"""What `geoship fogify` does with each kind of input."""

import logging
from itertools import chain
from pathlib import Path

from geoship.datasets import read_dataset
from geoship.datasets.images import PICTURES, write_image
from geoship.datasets.reader import YAML
from geoship.datasets.writing import staged
from geoship.errors import GeoshipError
from geoship.fogging.arrays import Weather
from geoship.fogging.files import check_file, fog_one
from geoship.fogging.preview import draw_preview
from geoship.fogging.sets import fog_dataset

log = logging.getLogger("geoship")


def fog_path(
    source: Path,
    output: Path | None,
    weather: Weather,
    *,
    share: float,
    preview: Path | None = None,
    overwrite: bool = False,
    workers: int | None = None,
) -> None:
    if not source.exists():
        raise GeoshipError(f"{source}: no such file or folder. Give an image, a GeoTIFF, a folder or a data.yaml.")
    if source.suffix.lower() in (".safe", ".zip"):
        raise GeoshipError(f"{source}: a product or an archive cannot be fogged whole. Give an image from inside it.")
    many = source.is_dir() or source.suffix.lower() in (*YAML, ".json")
    if preview:
        samples = chain(*read_dataset(source).splits.values()) if many else ()
        shown = max(samples, key=lambda sample: len(sample.hulls) > 0).path if many else source
        if preview.suffix.lower() not in PICTURES or preview == output:
            raise GeoshipError(f"{preview}: a preview is a picture of its own. Give a new name that ends in .png.")
        check_file(preview, shown, overwrite=overwrite)
        picture = draw_preview(shown, weather)
    if output and many:
        fog_dataset(source, output, weather, share=share, overwrite=overwrite, workers=workers)
    elif output:
        fog_one(source, output, weather, overwrite=overwrite, workers=workers)
    if preview:
        # Saved last, since it may be inside an output folder that had to be empty.
        with staged(preview.parent) as draft:
            write_image(draft / preview.name, picture)
        log.info("%s: %s, clear and in seven fogs.", preview, shown.name)
