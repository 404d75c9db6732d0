"""Time geoship as a whole process, beside the floor and its peers. Runs on Linux and macOS.

The peers live in an environment of their own:

    python -m venv peers && peers/bin/pip install sahi ultralytics openvino rasterio
    python tools/benchmark.py scene --peers peers
"""

import multiprocessing
import os
import platform
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

import benchmark_inputs
import click

PEERS = Path(__file__).with_name("benchmark_peers.py")
GEOSHIP = [sys.executable, "-m", "geoship"]
GRANULE_PX = 10980

model_option = click.option("--model", default="general", show_default=True)
rounds_option = click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


@click.group(help=__doc__)
def benchmark():
    pass


@benchmark.command()
@click.argument("path", required=False, type=click.Path(exists=True))
@click.option("--peers", type=click.Path(exists=True, path_type=Path), help="The peers' environment.")
@click.option("--side", default=GRANULE_PX, show_default=True, help="Of the synthetic scene that stands in for PATH.")
@model_option
@rounds_option
def scene(path, peers, side, model, rounds):
    """One scene: geoship, only decoding it, and both peers."""
    with scratch() as folder:
        path = path or synthetic(folder, 1, side)[0]
        commands = {"geoship": detect(folder, model, path), "floor": [sys.executable, PEERS, "floor", path]}
        if peers:
            python = peers / "bin" / "python"
            measure([python, PEERS, "prepare", folder])
            commands["tuned peer"] = [python, PEERS, "tuned", folder, path]
            commands["SAHI"] = [python, PEERS, "sahi", folder, path]
        compare(commands, rounds, folder)


@benchmark.command()
@click.option("--scenes", type=click.IntRange(10), default=1000, show_default=True)
@click.option("--side", default=512, show_default=True)
@model_option
@rounds_option
def batch(scenes, side, model, rounds):
    """Many small scenes beside a tenth of them, to show whether memory is flat."""
    with scratch() as folder:
        paths = synthetic(folder, scenes, side)
        commands = {
            f"{scenes} scenes": detect(folder, model, *paths),
            f"{scenes // 10} scenes": detect(folder, model, *paths[: scenes // 10]),
            f"{scenes}, --workers 1": detect(folder, model, *paths, "--workers", 1),
            "floor": [sys.executable, PEERS, "floor", *paths],
        }
        compare(commands, rounds, folder)


@benchmark.command()
@click.option("--scenes", type=click.IntRange(1), default=8, show_default=True)
@click.option("--side", default=GRANULE_PX, show_default=True)
@model_option
@rounds_option
def cluster(scenes, side, model, rounds):
    """A batch on two one-thread Dask workers beside the same on one. CPU time and memory are the client's alone."""
    with scratch() as folder, dask_cluster(folder / "two", 2) as two, dask_cluster(folder / "one", 1) as one:
        command = detect(folder, model, *synthetic(folder, scenes, side), "--scheduler")
        compare({"two workers": [*command, two], "one worker": [*command, one]}, rounds, folder)


@benchmark.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@rounds_option
def fogify(path, rounds):
    """A GeoTIFF or a folder of images, beside only decoding and encoding all of it."""
    with scratch() as folder:
        output = folder / "out" / path.name
        commands = {"floor": [sys.executable, PEERS, "recode", path, output]}
        commands["fogify"] = [*GEOSHIP, "fogify", path, "-o", output]
        if path.is_dir():
            commands["fogify --share 1"] = [*commands["fogify"], "--share", 1]
        compare(commands, rounds, folder)


@benchmark.command()
@click.option("--side", default=GRANULE_PX // 2, show_default=True, help="Of the large scenes.")
@click.option("--only", default="", help="Words in the names of the rows to time.")
@rounds_option
def table(side, only, rounds):
    """Each command and Python function on small and large synthetic inputs, beside its own floor."""
    with scratch() as folder:
        click.echo("| | seconds | peak MB | floor | ratio |\n" + "|---" * 5 + "|")
        for name, (command, floor) in jobs(folder, side).items():
            if only in name:
                costs = take_turns({name: command, "floor": [sys.executable, PEERS, *floor]}, rounds, folder)
                own, least = map(median, costs.values())
                figures = f"{own.seconds:.2f} | {own.peak_mb:.0f} | {least.seconds:.2f}"
                click.echo(f"| {name} | {figures} | {own.seconds / least.seconds:.1f} |")


def jobs(folder, side):
    """Each row's command, and the arguments of its floor."""
    small, out = synthetic(folder, 500, 512), folder / "out"
    large = elsewhere(benchmark_inputs.large_scenes, folder, side)
    scenes = {"512 px": small[:1], "500 of 512 px": small} | {name: [path] for name, path in large.items()}
    rows = {f"detect, {name}": (detect(folder, "general", *paths), ["floor", *paths]) for name, paths in scenes.items()}
    for size, path in {"512 px": small[0], "tiled": large["tiled"]}.items():
        ships, chips, decode = folder / f"{size}.gpkg", folder / size, ["floor", path]
        cut = [*GEOSHIP, "dataset", "chips", path, "--labels", ships.with_suffix(".geojson"), "-o"]
        measure([*GEOSHIP, "detect", path, "-o", ships])
        elsewhere(benchmark_inputs.as_labels, ships, ships.with_suffix(".geojson"))
        measure([*cut, chips])
        python = [sys.executable, "-c"]
        read = "import geoship, rasterio, sys; pixels = rasterio.open(sys.argv[1]).read().transpose(1, 2, 0)"
        rows |= {
            f"`geoship.detect`, {size}": ([*python, "import geoship, sys; geoship.detect(sys.argv[1])", path], decode),
            f"inspect, {size}": ([*GEOSHIP, "inspect", path], decode),
            f"report, {size}": ([*GEOSHIP, "report", ships, "-o", out / "ships.html"], decode),
            f"fogify, {size}": ([*GEOSHIP, "fogify", path, "-o", out / "fog.tif"], ["recode", path, out / "fog.tif"]),
            f"`geoship.fogify`, {size}": ([*python, f"{read}; geoship.fogify(pixels, seed=0)", path], decode),
            f"dataset chips, {size}": ([*cut, out / "chips"], decode),
            f"evaluate, chips of {size}": (
                [*GEOSHIP, "evaluate", chips / "data.yaml", "--split", "train"],
                ["images", chips / "images" / "train"],
            ),
        }
    return rows


def detect(folder, model, *arguments):
    return [*GEOSHIP, "detect", "-o", folder / "out" / "ships.gpkg", "--model", model, *arguments]


def take_turns(commands, rounds, folder):
    """The commands take turns, so that a busy moment costs them alike. A first, uncounted round warms caches."""
    costs = {name: [] for name in commands}
    for _ in range(rounds + 1):
        for name, command in commands.items():
            (folder / "out").mkdir()
            costs[name].append(measure(command))
            shutil.rmtree(folder / "out")
            click.echo(f"{name}: {costs[name][-1].seconds:.2f} s", err=True)
    return {name: each[1:] for name, each in costs.items()}


def median(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def compare(commands, rounds, folder):
    costs = take_turns(commands, rounds, folder)
    medians = {name: median(each) for name, each in costs.items()}
    first = next(iter(commands))
    click.echo(f"{processor()}, {os.cpu_count()} cores, median of {rounds}\n")
    click.echo(f"| | seconds | range | CPU seconds | peak MB | its time / {first} | {first} / its time |")
    click.echo("|---" * 7 + "|")
    for name, cost in medians.items():
        times, ratio = [each.seconds for each in costs[name]], cost.seconds / medians[first].seconds
        click.echo(
            f"| {name} | {cost.seconds:.2f} | {min(times):.2f} to {max(times):.2f} | {cost.cpu_seconds:.2f}"
            f" | {cost.peak_mb:.0f} | {ratio:.2f} | {1 / ratio:.2f} |"
        )


def measure(command):
    with TemporaryFile("w+") as messages:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=messages, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            messages.seek(0)
            raise click.ClickException(f"{' '.join(process.args[:4])} ... failed:\n{messages.read()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))


def processor():
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    return names[0].partition(":")[2].strip() if names else platform.machine()


@contextmanager
def scratch():
    with TemporaryDirectory(prefix="geoship-benchmark-") as folder:
        # An environment installed without bytecode would compile its imports again in every run.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", f"{folder}/bytecode")
        yield Path(folder)


def synthetic(folder, count, side):
    paths = [folder / f"scene{number:04}.tif" for number in range(count)]
    elsewhere(benchmark_inputs.harbours, paths, side)
    return paths


def elsewhere(function, *arguments):
    """In another process, because a child's peak memory starts from its parent's."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


@contextmanager
def dask_cluster(folder, workers):
    """The address of a scheduler on loopback, once it has so many one-thread workers."""
    folder.mkdir()
    dask, file = [sys.executable, "-m", "dask"], folder / "scheduler.json"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
    worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", folder]
    with ExitStack() as processes:
        for role in [["scheduler", "--port", "0"], *[worker] * workers]:
            process = processes.enter_context(subprocess.Popen([*dask, *role, *common], stderr=subprocess.DEVNULL))
            processes.callback(process.kill)
        yield elsewhere(_await_workers, file, workers)


def _await_workers(scheduler_file, workers):
    from distributed import Client

    with Client(scheduler_file=str(scheduler_file), timeout=60) as client:
        client.wait_for_workers(workers, timeout=60)
        return client.scheduler.address


if __name__ == "__main__":
    benchmark()
