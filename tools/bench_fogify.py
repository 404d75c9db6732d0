"""Time `geoship fogify` against only decoding and encoding the same files.

usage: python tools/bench_fogify.py INPUT [--share 1] [--repeats 3]

INPUT is a folder of images or a GeoTIFF. Each side is a whole process that uses every core, and its best run counts.
The floor decodes and encodes every image, whatever the share. Peak memory is read as Linux reports it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def recode_images(source: Path, target: Path) -> None:
    import cv2

    def recode(number: int, path: Path) -> None:
        cv2.imwrite(str(target / f"{number}{path.suffix}"), cv2.imread(str(path), cv2.IMREAD_UNCHANGED))

    target.mkdir()
    paths = [path for path in source.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png")]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(recode, range(len(paths)), paths))


def recode_raster(source: Path, target: Path) -> None:
    import rasterio
    from rasterio.windows import Window, subdivide

    with rasterio.Env(GDAL_NUM_THREADS="ALL_CPUS", GDAL_CACHEMAX=2**27), rasterio.open(source) as old:
        predictor = old.tags(ns="IMAGE_STRUCTURE").get("PREDICTOR", 1)
        with rasterio.open(target, "w", **old.profile, predictor=predictor) as new:
            for window in subdivide(Window(0, 0, old.width, old.height), max(old.block_shapes[0][0], 256), old.width):
                new.write(old.read(window=window), window=window)


def measure(arguments: list[str], scratch: str, suffix: str) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak MB of a Python command whose last argument is to be its output."""
    output = f"{tempfile.mkdtemp(dir=scratch)}/out{suffix}"
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments, output], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"failed: python {' '.join(arguments)} OUTPUT")
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("input", type=Path)
    parser.add_argument("--share", default="1")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--floor", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    source, is_folder = str(options.input), options.input.is_dir()
    if options.floor:
        (recode_images if is_folder else recode_raster)(options.input, options.floor)
        return

    commands = {
        "floor": [__file__, source, "--floor"],
        "fogify": ["-m", "geoship", "fogify", source, "--share", options.share, "-o"],
    }
    suffix = "" if is_folder else ".tif"
    # Nothing is deleted until the end, since ext4 makes files slowly just after many were removed.
    with tempfile.TemporaryDirectory() as scratch:
        runs = [[measure(command, scratch, suffix) for command in commands.values()] for _ in range(options.repeats)]
    floor, fogify = ([min(values) for values in zip(*side, strict=True)] for side in zip(*runs, strict=True))
    print(f"{'':8}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}")
    for name, (wall, cpu, peak) in zip(commands, (floor, fogify), strict=True):
        print(f"{name:8}{wall:8.2f}{cpu:8.2f}{peak:9.0f}")
    print(f"{'ratio':8}{fogify[0] / floor[0]:8.2f}{fogify[1] / floor[1]:8.2f}")


if __name__ == "__main__":
    main()
