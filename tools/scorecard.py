"""Measure a model on the val part of the public data, through `detect` and `evaluate` with their defaults.

    python tools/scorecard.py DATA [--model general] [--only scenes chips ...] [--draw DIR]

DATA is the folder that docs/training.md describes. `--draw` writes sheets of the misses and false alarms on scenes.
"""

import argparse
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import cv2
import geopandas
import numpy as np
import shapely
from rasterio.windows import Window

import geoship
from geoship.backends import detect_image, load_detector
from geoship.cli import main
from geoship.datasets import read_dataset, read_image
from geoship.evaluation.chips import score_chips
from geoship.evaluation.scenes import match_ships, score_matches
from geoship.models import load_model
from geoship.scene import Reader, describe

SCENES = {"anchorages": ("*.tif", 60), "sentinel2": ("*.tif", 60), "planet": ("*.jpeg", 0)}
"""Each set's files, and the length in metres under which its labels are incomplete."""
THRESHOLDS = (0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7)
THUMB_PX, THUMB_ZOOM = 64, 3


def scenes(options, scratch, sets=tuple(SCENES), beta=None):
    for name in sets:
        pattern, small_m = SCENES[name]
        matches, thumbs, lengths = {each: [] for each in (options.min_score, *THRESHOLDS)}, [], []
        for path in sorted((options.data / "scenes" / name / options.split).glob(pattern)):
            truth, doubtful = geopandas.read_file(path.with_suffix(".geojson")), path.with_suffix(".ignore.geojson")
            ignore = geopandas.read_file(doubtful) if doubtful.exists() else None
            if beta:
                fog_scene(path, path := scratch / path.name, beta)
            scene = describe(path)
            ships = geoship.detect(path, model=options.model, min_score=min(matches), thorough=options.thorough)
            for threshold, results in matches.items():
                kept = ships[ships.score >= threshold]
                results.append(match_ships(kept, truth, scene.gsd_m, ignore=ignore, ignore_under_m=small_m))
            kept, last = ships[ships.score >= options.min_score], matches[options.min_score][-1]
            lengths += (kept.length_m - last.length_error_m).dropna().tolist()
            if options.draw and not beta:
                thumbs += thumbnails(scene, truth[~last.found], kept[last.false_alarm])
        s = score_matches(*matches[options.min_score])
        print(
            f"{name}{' in fog' if beta else ''}: F1 {s.f1:.3f}, precision {s.precision:.3f}, recall {s.recall:.3f}, "
            f"{s.ignored} ignored, length error {s.length_error_m:.1f} m, axis error {s.axis_error_deg:.1f} degrees, "
            f"shortest label found {min(lengths, default=np.nan):.0f} m"
        )
        print("   F1 by threshold:", *(f"{each}: {score_matches(*matches[each]).f1:.3f} " for each in THRESHOLDS))
        if thumbs:
            thumbs += [np.zeros_like(thumbs[0])] * (-len(thumbs) % 8)
            sheet = np.vstack([np.hstack(thumbs[i : i + 8]) for i in range(0, len(thumbs), 8)])
            cv2.imwrite(options.draw / f"{name}.png", sheet[..., ::-1])


def fog(options, scratch):
    scenes(options, scratch, ("anchorages", "sentinel2"), beta=0.08)


def fog_scene(path, output, beta):
    assert main(["fogify", str(path), "-o", str(output), "--beta", str(beta)]) == 0


def thumbnails(scene, missed, false):
    """Misses in yellow and false alarms in red, with their scores."""
    errors = [(shape, (255, 255, 0), "missed") for shape in missed.to_crs(4326).geometry]
    errors += [(shape, (255, 60, 60), f"{score:.2f}") for shape, score in zip(false.geometry, false.score, strict=True)]
    outlines = [(scene.to_pixels(shapely.get_coordinates(shape)), *rest) for shape, *rest in errors]
    with Reader(scene) as reader:
        for outline, colour, text in sorted(outlines, key=lambda each: each[0][0, 1]):
            corner = (outline.mean(axis=0) - THUMB_PX / 2).clip(0, (scene.width - THUMB_PX, scene.height - THUMB_PX))
            pixels = reader.read(Window(*corner.astype(int).tolist(), THUMB_PX, THUMB_PX)).rgb
            thumb = cv2.resize(pixels, None, fx=THUMB_ZOOM, fy=THUMB_ZOOM, interpolation=cv2.INTER_CUBIC)
            cv2.polylines(thumb, [((outline - corner // 1) * THUMB_ZOOM).astype(np.int32)], True, colour)
            yield cv2.putText(thumb, f"{scene.name[:5]} {text}", (3, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour)


def val(options, name):
    return read_dataset(options.data / "chips" / name / "data.yaml").splits["val"]


def chips(options, scratch):
    with redirect_stdout(None):
        assert main(["dataset", "vrs-sd-v2", str(options.data / "chips/masati"), "-o", str(scratch / "vrs")]) == 0
    sets = {"masati, 30% in fog": read_dataset(scratch / "vrs/data.yaml").splits["val"]}
    for name, samples in (sets | {name: val(options, name) for name in ("google-earth", "vhrships", "isaid")}).items():
        found = [detect_image(options.detector, read_image(sample.path), 0.001) for sample in samples]
        s = score_chips(samples, found, ["ship"])
        print(f"{name}: AP50 {s.ap50:.3f}, AP50:95 {s.ap50_95:.3f}, best F1 {s.f1:.3f} at {s.best_score:.2f}")


def as_scene(options, scratch, image, gsd):
    cv2.imwrite(scratch / "chip.bmp", image[..., ::-1])
    return geoship.detect(scratch / "chip.bmp", model=options.model, gsd=gsd, min_score=options.min_score)


def negatives(options, scratch):
    samples = val(options, "negatives")
    false = sum(len(as_scene(options, scratch, read_image(sample.path), 3)) for sample in samples)
    print(f"negatives: {100 * false / len(samples):.1f} false ships for each 100 chips")


def enlarged(options, scratch):
    """Of the labelled ships found in a chip, those found again as one hull within 10% of the same length."""
    for name, gsd in (("naval", 2.0), ("vhrships", 1.3)):
        kept = {2: [], 4: []}
        for sample in val(options, name):
            image, labels = read_image(sample.path), shapely.polygons(sample.hulls.corners())
            ships = as_scene(options, scratch, image, gsd)
            ships = ships[shapely.intersects(in_pixels(ships, 1).centroid.to_numpy(), shapely.union_all(labels))]
            for zoom, results in kept.items():
                large = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
                again = as_scene(options, scratch, large, gsd / zoom)
                for hull, length in zip(in_pixels(ships, 1), ships.length_m, strict=True):
                    lengths = again.length_m[in_pixels(again, zoom).centroid.within(hull.buffer(1))]
                    results.append(len(lengths) == 1 and abs(lengths.iloc[0] / length - 1) <= 0.1)
        print(f"{name}, of {len(kept[2])} ships:", *(f"{np.mean(each):.3f} at {zoom}x " for zoom, each in kept.items()))


def in_pixels(ships, zoom):
    return ships.geometry.set_crs(None, allow_override=True).scale(1 / zoom, 1 / zoom, origin=(0, 0))


STEPS = {step.__name__: step for step in (scenes, fog, chips, negatives, enlarged)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="general")
    parser.add_argument("--min-score", type=float)
    parser.add_argument("--thorough", action="store_true")
    parser.add_argument("--split", default="val", help="of the scenes")
    parser.add_argument("--only", nargs="+", choices=STEPS, default=list(STEPS))
    parser.add_argument("--draw", type=Path)
    arguments = parser.parse_args()
    arguments.detector = load_detector(load_model(arguments.model), thorough=arguments.thorough)
    arguments.min_score = arguments.min_score or arguments.detector.card.min_score
    for step in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            STEPS[step](arguments, Path(folder))
