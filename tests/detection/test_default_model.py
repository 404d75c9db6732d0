"""Whole runs with the bundled model."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import geopandas
from detection.blobs import rows

import geoship

ROOT = Path(__file__).parents[2]
HARBOUR = ROOT / "examples" / "harbour.tif"

WATCHED_RUN = """
import json, sys
sockets = []
network = "socket.bind", "socket.connect", "socket.getaddrinfo"
sys.addaudithook(lambda event, _: event in network and sockets.append(event))
from geoship.cli import main
print(json.dumps([main(sys.argv[1:]), sockets, list(sys.modules)]))
"""


def test_a_plain_run_opens_no_socket_and_imports_nothing_heavy(tmp_path):
    command = [sys.executable, "-c", WATCHED_RUN, "detect", HARBOUR, "-o", tmp_path / "ships.gpkg", "--device", "cpu"]
    status, sockets, modules = json.loads(subprocess.check_output(command))
    assert (status, sockets, "openvino" in modules) == (0, [], True)
    assert not {"torch", "scipy", "matplotlib", "distributed", "duckdb", "pandas", "pyarrow"} & set(modules)


def test_one_and_two_workers_give_the_same_ships(small_tiles):
    one, two = (rows(geoship.detect(HARBOUR, workers=workers, device="cpu")) for workers in (1, 2))
    assert one == two != []


def test_the_python_example_runs(capsys):
    ships = runpy.run_path(str(ROOT / "examples" / "detect_in_python.py"))["ships"]
    assert len(ships) > 5
    assert capsys.readouterr().out.startswith(f"{len(ships)} ships")


def test_the_training_example_makes_a_model_that_finds_ships(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples" / "fog_then_train.py", tmp_path], check=True)
    assert set(geopandas.read_file(tmp_path / "ships.gpkg", layer="scenes").model) == {"run"}
    assert len(geopandas.read_file(tmp_path / "ships.gpkg", layer="ships")) > 10


def test_the_benchmark_prints_its_table():
    command = [sys.executable, ROOT / "tools" / "benchmark.py", "scene", "--side", "256", "--rounds", "1"]
    table = [line.split(" | ") for line in subprocess.check_output(command, text=True).splitlines()[-2:]]
    assert [row[0] for row in table] == ["| geoship", "| floor"]
    assert float(table[0][4]) > float(table[1][4]) > 10
