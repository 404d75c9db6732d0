"""Fog a share of a data set, and copy the rest."""

import logging
import os
import shutil
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import msgspec

from geoship.datasets import Dataset, Sample, read_dataset
from geoship.datasets.layout import read_settings, tidy, walk
from geoship.datasets.threads import in_threads
from geoship.datasets.writing import check_folder, staged, write_yaml
from geoship.errors import GeoshipError
from geoship.fog import Fog
from geoship.fogging.arrays import Weather
from geoship.fogging.files import fog_file, sidecars

log = logging.getLogger("geoship")

SHARE = 0.3
MANIFEST = "fog.json"

Splits = Mapping[str, Mapping[str, Sample]]
"""Each split's samples, by the path that they are to have in the output folder."""


def fog_dataset(
    source: Path,
    output: Path,
    weather: Weather,
    *,
    share: float = SHARE,
    overwrite: bool = False,
    workers: int | None = None,
) -> None:
    """Copy a folder, or the files of a data.yaml, in the same layout and with `share` of each split in fog."""
    dataset = read_dataset(source)
    samples = list(chain(*dataset.splits.values()))
    files = {file for sample in samples for file in (sample.path, sample.label_file) if file}
    sources = [path for path in chain(*dataset.sources.values()) if path.exists()]
    root = _root(tidy(source), [*files, *sources])
    check_folder(output, [tidy(source), *files], overwrite=overwrite)
    for folder in filter(Path.is_dir, [source, *sources]):
        if output.resolve().is_relative_to(folder.resolve()):
            raise GeoshipError(f"{output}: it is inside the input, which is never changed. Choose a folder beside it.")

    def name(path: Path) -> str:
        return "/".join(path.parts[len(root.parts) :])

    images = {sample.path for sample in samples}
    described = {sidecar for image in images for sidecar in sidecars(image)}
    others = files.union(walk(tidy(source)) if source.is_dir() else ()) - images - described
    with staged(output) as draft:
        for folder in {file.parent for file in files | others}:
            (draft / name(folder)).mkdir(parents=True, exist_ok=True)
        for file in others:
            shutil.copyfile(file, draft / name(file))
        if dataset.yaml:
            _point_at_copy(dataset, dataset.yaml, root, draft)
        splits = {split: {name(sample.path): sample for sample in its} for split, its in dataset.splits.items()}
        summary = write_images(splits, draft, weather, share, workers)
    log.info("%s: %s.", output, summary)


def write_images(splits: Splits, folder: Path, weather: Weather, share: float, workers: int | None = None) -> str:
    """Fog or copy each image, write the manifest, and say how many are in fog."""
    if not 0 <= share <= 1:
        raise GeoshipError(f"the share is {share}. Give a fraction from 0 to 1, such as 0.3.")
    foggy = _choose(splits, weather, share)
    samples = {name: sample for split in splits.values() for name, sample in split.items()}

    def write(name: str) -> Fog | None:
        sample, target = samples[name], folder / name
        if foggy[name]:
            return fog_file(sample.path, target, (sample.width, sample.height), weather, name)
        for file in (sample.path, *sidecars(sample.path)):
            shutil.copyfile(file, target.with_name(target.stem + file.name.removeprefix(sample.path.stem)))
        return None

    fogs = dict(zip(samples, in_threads(write, samples, "fogging", workers), strict=True))
    rows = [_manifest_row(name, split, fogs[name]) for split, its in splits.items() for name in sorted(its)]
    head = msgspec.json.encode({"seed": weather.seed, "share": share})[:-1]
    (folder / MANIFEST).write_bytes(head + b',"images":[\n' + b",\n".join(rows) + b"\n]}\n")
    counts = (f"{sum(map(foggy.__getitem__, its))} of {len(its)} {split}" for split, its in splits.items() if its)
    return f"fog on {', '.join(counts)} images"


def _choose(splits: Splits, weather: Weather, share: float) -> dict[str, bool]:
    """Those with the lowest lots, so that a larger share only adds images. One in two splits is chosen once."""
    foggy: dict[str, bool] = {}
    for names in sorted(splits.values(), key=len):
        wanted = round(share * len(names)) - sum(foggy.get(name, False) for name in names)
        open_names = sorted(names.keys() - foggy.keys(), key=lambda name: weather.lot("share", name))
        foggy |= {name: rank < wanted for rank, name in enumerate(open_names)}
    return foggy


def _manifest_row(name: str, split: str, fog: Fog | None) -> bytes:
    values = {key: getattr(fog, key, None) for key in ("beta", "light", "centres")}
    return msgspec.json.encode({"image": name, "split": split, "fogged": fog is not None, **values})


def _root(source: Path, files: Sequence[Path]) -> Path:
    """The folder that the output stands for: the input's own, unless the data set's files are elsewhere."""
    home = source if source.is_dir() else source.parent
    shared = Path(os.path.commonpath(list({file.parent for file in files})))
    return Path(os.path.commonpath([home, shared])) if source.is_dir() or shared.is_relative_to(home) else shared


def _point_at_copy(dataset: Dataset, yaml: Path, root: Path, draft: Path) -> None:
    """Write a YAML and lists that name the copy. An absolute path in the old ones would lead to the clear images."""
    old = read_settings(yaml)
    new = {key: value for key, value in old.items() if key not in ("path", "download", *dataset.sources)}
    places: dict[str, str | list[str]] = {}
    for split, sources in dataset.sources.items():
        if not dataset.splits[split]:
            continue
        names = [source.relative_to(root).as_posix() for source in sources]
        if any(source.is_file() and source.suffix.lower() != ".json" for source in sources):
            names = [f"{split}.txt"]
            listed = (f"./{sample.path.relative_to(root).as_posix()}\n" for sample in dataset.splits[split])
            (draft / names[0]).write_text("".join(listed), "utf-8")
        places[split] = names if len(names) > 1 else names[0]
    if old == places | new:
        shutil.copyfile(yaml, draft / yaml.name)
    else:
        write_yaml(draft / yaml.name, places | new)
