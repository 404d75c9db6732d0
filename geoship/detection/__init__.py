"""Find the ships of whole scenes: describe, plan, read, detect, merge, georeference, write."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

lazy from geopandas import GeoDataFrame

from geoship.detection.batch import Batch, describe_ahead
from geoship.detection.chunks import Engine
from geoship.detection.journal import journal_folder
from geoship.detection.options import Options
from geoship.detection.progress import Progress, Summary
from geoship.errors import GeoshipError, UnreadableError
from geoship.models import Model, load_model
from geoship.output import Output, open_output, read_layer
from geoship.scene import find_scenes
from geoship.scene.metadata import utc
lazy from geoship import ais, report
lazy from geoship.detection.cluster import Cluster
lazy from geoship.detection.threads import Threads

__all__ = ["IncompleteError", "Options", "Summary", "detect", "detect_to_file"]

Inputs = str | Path | Iterable[str | Path]


class IncompleteError(UnreadableError):
    """Some scenes could not be read in full. `ships` has what was found, and `failed` the cause for each scene."""

    ships: GeoDataFrame
    failed: dict[str, str]


def detect(scene: Inputs, output: str | Path | None = None, **options: Any) -> GeoDataFrame:
    """The ships of a scene, or of many, with the columns of the `ships` layer.

    `scene` is a file, a folder, a glob or a URL, or a list of them. The keywords are those of `Options`.
    With an `output` the ships are also saved there, and scenes that it holds already are not searched again.
    """
    with (
        TemporaryDirectory(prefix="geoship-") as scratch,
        _run(scene, output or Path(scratch, "ships.gpkg"), Options(**options)) as (result, summary),
    ):
        ships = read_layer(result.geopackage, "ships")
    ships = ships[ships["scene"].isin([*summary.searched, *summary.skipped])].reset_index(drop=True)
    if summary.failed:
        first, *others = summary.failed.values()
        error = IncompleteError(f"{first} ({len(others)} more failed.)" if others else first)
        error.ships, error.failed = ships, summary.failed
        raise error
    return ships


def detect_to_file(scene: Inputs, output: str | Path, **options: Any) -> Summary:
    """`detect` without loading the ships again, so memory does not grow with a batch. Failures are in the summary."""
    start = time.perf_counter()
    with _run(scene, output, Options(**options)) as (_, summary):
        pass
    summary.seconds = round(time.perf_counter() - start, 2)
    return summary


@contextmanager
def _run(inputs: Inputs, path: str | Path, options: Options) -> Iterator[tuple[Output, Summary]]:
    sources = find_scenes(_paths(inputs))
    model = load_model(options.model)
    if options.ais:
        ais.check(options.ais)
    if options.report:
        report.check_report(Path(options.report))
    summary = Summary(str(path))
    with open_output(path, overwrite=options.overwrite) as output:
        with (
            closing(describe_ahead(sources, options)) as described,
            closing(_engine(model, options)) as engine,
            closing(Progress(len(sources), shown=options.progress)) as progress,
        ):
            batch = Batch(model, options, engine, output, progress, summary)
            batch.run(described)
        with suppress(OSError):  # It stays while it holds the tiles of an unfinished scene.
            journal_folder(output.path).rmdir()
        if options.ais and (summary.searched or summary.skipped):
            # `match` lets a time overrule the scenes' own, but here it is only for scenes that have none.
            needed = options.time and utc(options.time) in batch.times
            summary.ais = ais.match(output.geopackage, options.ais, time=options.time if needed else None)
        if options.report:
            report.write_report(output.geopackage, options.report)
            summary.report = str(options.report)
        yield output, summary


def _paths(inputs: Inputs) -> list[str | Path]:
    paths = list(inputs) if isinstance(inputs, Iterable) and not isinstance(inputs, str) else [inputs]
    if not paths:
        raise GeoshipError("the list of scenes is empty. Give at least one path or URL.")
    if not all(isinstance(path, str | PathLike) for path in paths):
        raise GeoshipError(f"{type(inputs).__name__}: not a scene. Give the path or URL of a file, or a list of them.")
    return paths


def _engine(model: Model, options: Options) -> Engine:
    """Its import is lazy, so that Dask loads while the first scene is being described."""
    if options.client is None:
        return Threads(model, options.device, options.workers, thorough=options.thorough)
    return Cluster(model, options.device, options.client, thorough=options.thorough)
