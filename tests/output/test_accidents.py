"""Kills, full disks and rivals. Each writer is a forked process, so that it dies for real and starts at no cost."""

import itertools
import os
import shutil
import signal
import sqlite3
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pyogrio
import pytest
from results import NOON, add, save, sql, write_scene

from geoship.errors import GeoshipError
from geoship.output import open_output

resource = pytest.importorskip("resource", reason="needs fork and resource limits")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
BOXES = [[x, y, 8, 2, 0.5] for x in range(10, 200, 20) for y in range(10, 200, 20)]
ROWS = "SELECT ship_id, scene, score, geom FROM ships ORDER BY 1"


@pytest.fixture
def batch(tmp_path):
    scene = write_scene(tmp_path / "scene.tif")
    scenes = [replace(scene, name=f"{n}", fingerprint=f"{n}", acquired=NOON + timedelta(days=n)) for n in range(3)]

    def batch(path, **options):
        with open_output(path, **options) as output:
            for scene in scenes:
                add(output, scene, BOXES)

    return batch


def forked(work):
    """The exit status of `work` in a process of its own: 0, minus a signal, or 2 for a message about the disk."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = 1
    try:
        work()
        status = 0
    except GeoshipError as error:
        status = 2 if "space" in str(error) else 1
    finally:
        os._exit(status)


def on_each_statement(callback):
    def connect(*arguments, real=sqlite3.connect, **options):
        db = real(*arguments, **options)
        db.execute("PRAGMA cache_size = 1")  # Half-done work reaches the disk, as a large scene's does.
        db.set_trace_callback(callback)
        return db

    return connect


def assert_whole_scenes(path):
    """GDAL, which opens it read-only, is the first to look."""
    ships = pyogrio.read_dataframe(path, layer="ships")
    assert len(ships) == len(BOXES) * len(pyogrio.read_dataframe(path, layer="scenes"))
    return len(ships)


def test_kill_at_any_moment_leaves_a_file_that_opens_and_resumes(tmp_path, batch, monkeypatch):
    statements = []
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", on_each_statement(statements.append))
        batch(tmp_path / "unbroken.gpkg")
    seen = set()
    for moment in np.linspace(1, len(statements) - 1, 24, dtype=int):
        path, count = tmp_path / f"{moment}.gpkg", itertools.count()

        def die(_, moment=moment, count=count):
            if next(count) == moment:
                os.kill(os.getpid(), signal.SIGKILL)

        with monkeypatch.context() as patch:
            patch.setattr(sqlite3, "connect", on_each_statement(die))
            assert forked(lambda path=path: batch(path)) == -signal.SIGKILL
        seen.add(assert_whole_scenes(path) if path.exists() else None)
        batch(path)
        assert sql(path, ROWS) == sql(tmp_path / "unbroken.gpkg", ROWS)
    assert seen == {None, 0, 100, 200, 300}
    assert {file.suffix for file in tmp_path.iterdir()} == {".gpkg", ".tif"}


@pytest.mark.parametrize("kilobytes", [20, 100, 180, 260])
def test_full_disk_gives_a_message_and_loses_nothing(tmp_path, batch, kilobytes):
    def cramped():
        resource.setrlimit(resource.RLIMIT_FSIZE, (kilobytes * 1024,) * 2)
        batch(path)

    path = tmp_path / "ships.gpkg"
    assert forked(cramped) == 2
    assert not path.exists() or assert_whole_scenes(path) < 300
    batch(path)
    assert assert_whole_scenes(path) == 300


def test_full_disk_leaves_the_old_export_whole(tmp_path, batch):
    def cramped():
        with open_output(path, overwrite=True) as output:
            add(output, write_scene(tmp_path / "scene.tif"), BOXES * 9)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    batch(path := tmp_path / "ships.geojson")
    before = path.read_bytes()
    assert forked(cramped) == 2
    assert path.read_bytes() == before
    assert sorted(file.name for file in tmp_path.iterdir()) == ["scene.tif", "ships.geojson"]


def test_log_of_a_deleted_result_is_not_replayed_into_a_new_one(tmp_path, batch):
    path, scene = tmp_path / "ships.gpkg", write_scene(tmp_path / "other.tif")
    with open_output(path) as output:
        add(output, scene)
        shutil.copy(f"{path}-wal", tmp_path / "log")
    path.unlink()
    shutil.copy(tmp_path / "log", f"{path}-wal")
    batch(path)
    assert assert_whole_scenes(path) == 300


@pytest.mark.parametrize("name", ["ships.gpkg", "ships.csv"])
def test_second_geoship_is_refused_and_the_first_goes_on(tmp_path, name):
    path, scene = tmp_path / name, write_scene(tmp_path / "scene.tif")
    (link := tmp_path / f"link-{name}").symlink_to(path)
    with open_output(path) as output:
        for rival in path, link, path:
            with pytest.raises(GeoshipError, match="another geoship is writing"):
                save(rival, scene, overwrite=True)
        assert add(output, scene) == 4
    assert save(path, scene, overwrite=True) == 4


@pytest.mark.parametrize(
    "name, cause", [("no/ships.gpkg", "does not exist"), ("ships.shp", "unknown output format"), ("in.gpkg", "folder")]
)
def test_bad_output_is_refused_at_once_and_leaves_nothing(tmp_path, name, cause):
    (tmp_path / "in.gpkg").mkdir()
    with pytest.raises(GeoshipError, match=cause), open_output(tmp_path / name):
        pytest.fail("opened")
    with open_output(tmp_path / "unused.gpkg"):
        pass
    assert [file.name for file in tmp_path.iterdir()] == ["in.gpkg"]
