"""A real scheduler and real workers on loopback, with the default model."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from detection.blobs import rows, sea, write
from distributed import Client

import geoship
from geoship import tiling
from geoship.detection import IncompleteError, batch, cluster
from geoship.models import BUNDLED, DEFAULT
from geoship.output import read_layer

EXAMPLES = Path(__file__).parents[2] / "examples"
SERVER = Path(__file__).parents[1] / "scene" / "server.py"
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask(*arguments, folder):
    environment = os.environ | {"no_proxy": "127.0.0.1"}
    with (folder / "dask.log").open("a") as log:
        command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def worker(folder):
    options = ["--nthreads", 1, "--no-nanny", "--local-directory", folder]
    return dask("worker", "--scheduler-file", "scheduler.json", *options, folder=folder)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster")


@pytest.fixture(scope="module")
def client(folder):
    with (
        dask("scheduler", "--port", 0, "--scheduler-file", "scheduler.json", folder=folder),
        worker(folder),
        worker(folder),
        Client(scheduler_file=str(folder / "scheduler.json"), timeout=120, set_as_default=False) as client,
    ):
        client.wait_for_workers(2, timeout=120)
        yield client


@pytest.fixture
def scene(tmp_path, monkeypatch):
    """The harbour, in six chunks. Its path is relative, and the workers run in another folder."""
    monkeypatch.setattr(tiling, "TILE_PX", 384)
    monkeypatch.setattr(tiling, "CELL_PX", 256)
    monkeypatch.setattr(cluster.Cluster, "chunk_tiles", (2, 2))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return Path(shutil.copy(EXAMPLES / "harbour.tif", "scene.tif"))


@pytest.fixture
def alone(scene):
    found = rows(geoship.detect(scene, device="cpu"))
    assert len(found) > 5
    return found


def tasks_run(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_two_workers_give_the_ships_of_a_local_run(client, scene, alone, run):
    before = tasks_run(client)
    result = run("detect", scene, "-o", "ships.gpkg", "--device", "cpu", "--scheduler", client.scheduler.address)
    assert result.status == 0
    assert rows(read_layer("ships.gpkg", "ships")) == alone
    assert all(count > before[address] for address, count in tasks_run(client).items())
    assert not any(client.run(lambda dask_worker: dask_worker.state.transfer_incoming_count_total).values())


def test_weights_are_sent_and_loaded_once(client, scene):
    def loaded(dask_worker):
        from geoship.detection.worker import _equip

        return {name: id(plugin) for name, plugin in dask_worker.plugins.items()}, _equip.cache_info().misses

    geoship.detect(scene, client=client, device="cpu")
    before = client.run(loaded)
    geoship.detect(scene, client=client, device="cpu")
    assert client.run(loaded) == before


@pytest.mark.parametrize("fault", ["lacks geoship", "has another version"])
def test_a_worker_without_this_geoship_says_so(client, scene, fault):
    def spoil(dask_worker):
        import types

        import geoship

        dask_worker.geoship = geoship
        sys.modules["geoship"] = None if fault == "lacks geoship" else types.SimpleNamespace(__version__="0.0.1")

    address = min(client.nthreads())
    client.run(spoil, workers=[address])
    cause = "it cannot import geoship" if fault == "lacks geoship" else "it has geoship 0.0.1"
    try:
        with pytest.raises(geoship.GeoshipError, match=f"worker {address}: {cause}.* Install geoship"):
            geoship.detect(scene, client=client, device="cpu")
    finally:
        client.run(lambda dask_worker: sys.modules.update(geoship=dask_worker.geoship), workers=[address])


def test_a_scene_that_workers_cannot_see_fails_and_the_rest_go_on(client, scene, run, monkeypatch):
    def describe_and_hide(source, describe=batch.describe, **how):
        described = describe(source, **how)
        if "scene.tif" in source:
            scene.rename("hidden.tif")
        return described

    monkeypatch.setattr(batch, "describe", describe_and_hide)
    other = write(Path("other.tif"), sea(64, 64))
    options = ["-o", "ships.gpkg", "--device", "cpu", "--scheduler", client.scheduler.address]
    assert run("detect", scene, other, *options).status == 1
    scenes = read_layer("ships.gpkg", "scenes")
    assert scenes.status.tolist() == ["failed", "done"]
    assert scenes.error[0].startswith("worker tcp://127.0.0.1")
    assert "scene.tif" in scenes.error[0]


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_signed_url_is_searched_and_its_signature_is_in_no_output_or_log(client, folder, scene, run, on_cluster):
    Path("faults.json").write_text('{"query": "sig=s3cret"}')
    with subprocess.Popen([sys.executable, SERVER, "."], stdout=subprocess.PIPE) as server:
        try:
            host = f"http://127.0.0.1:{int(server.stdout.readline())}"
            urls = [f"{host}/{name}?sig=s3cret" for name in ("scene.tif", "missing.tif")]
            where = ["--scheduler", client.scheduler.address] * on_cluster
            result = run("detect", *urls, "-o", "ships.gpkg", "--device", "cpu", "--json", *where)
        finally:
            server.kill()
    scenes = read_layer("ships.gpkg", "scenes").sort_values("status")
    assert (result.status, scenes.status.tolist()) == (1, ["done", "failed"])
    assert scenes.ship_count.iloc[0] > 5
    assert "s3cret" not in result.out + result.err + (folder / "dask.log").read_text()
    assert b"s3cret" not in Path("ships.gpkg").read_bytes()


def test_the_example_script_runs_a_batch(client, tmp_path):
    command = [sys.executable, EXAMPLES / "cluster_batch.py", tmp_path / "ships.gpkg", EXAMPLES / "harbour.tif"]
    printed = subprocess.check_output([*command, "--scheduler", client.scheduler.address], text=True)
    assert printed.startswith(f"{len(read_layer(tmp_path / 'ships.gpkg', 'ships'))} ships in 1 scene")


def test_a_scene_that_kills_its_workers_is_recorded_as_failed(client, scene):
    def die_on_reading():
        from geoship.detection import pixels

        pixels.Readers.read = lambda *_: os.kill(os.getpid(), signal.SIGKILL)

    def allow(failures, dask_scheduler):
        dask_scheduler.allowed_failures = failures

    client.run(die_on_reading, workers=[min(client.nthreads())])
    client.run_on_scheduler(allow, 0)
    try:
        with pytest.raises(IncompleteError, match=r"scene\.tif: several workers died on it"):
            geoship.detect(scene, client=client, device="cpu")
    finally:
        client.run_on_scheduler(allow, 3)


def test_workers_killed_mid_scene_are_made_up_for_by_one_that_joins_late(client, folder, scene, alone, monkeypatch):
    def die_in_the_second_chunk():
        from geoship.detection import pixels

        chunks, start = [], pixels.Readers.__init__
        pixels.Readers.__init__ = lambda *these: (chunks.append(these), start(*these))[1]
        pixels.Readers.close = lambda _: len(chunks) < 2 or os.kill(os.getpid(), signal.SIGKILL)

    def load_and_hide(name, load=geoship.detection.load_model):
        model = load(name)
        shutil.rmtree(name)
        return model

    doomed = set(client.run(die_in_the_second_chunk))
    shutil.copytree(BUNDLED / DEFAULT, "mine")
    monkeypatch.setattr(geoship.detection, "load_model", load_and_hide)
    with ExitStack() as late:
        search = cluster.Cluster.search
        monkeypatch.setattr(
            cluster.Cluster, "search", lambda *work: (late.enter_context(worker(folder)), search(*work))
        )
        assert rows(geoship.detect(scene, client=client, model="mine", device="cpu")) == alone
        assert doomed - set(client.nthreads())


def test_a_scheduler_that_dies_gets_one_line(client, scene):
    """The last use of the cluster. It has no workers, so the run is still waiting when the scheduler goes."""
    pid = client.run_on_scheduler(os.getpid)
    client.retire_workers(list(client.nthreads()), close_workers=True)
    command = [sys.executable, "-m", "geoship", "detect", scene, "-o", "ships.gpkg"]
    with subprocess.Popen([*command, "--scheduler", client.scheduler.address], stderr=subprocess.PIPE) as process:
        assert b"no workers yet" in process.stderr.readline()
        client.close()
        os.kill(pid, signal.SIGKILL)
        (line,) = process.communicate(timeout=120)[1].splitlines()
    assert (process.returncode, b"the cluster stopped" in line) == (2, True)


def test_an_address_with_no_scheduler_gets_one_line(scene, run, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = run("detect", scene, "-o", "ships.gpkg", "--scheduler", f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    (line,) = result.err.splitlines()
    assert (result.status, "cannot connect" in line, Path("ships.gpkg").exists()) == (2, True, False)
