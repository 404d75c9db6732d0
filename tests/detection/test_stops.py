"""Whatever stops a run, running it again gives what an unbroken run gives."""

import multiprocessing
import signal
import sys
import threading

import pytest
from detection.blobs import fleet, retrain, rows, sea, write
from rasterio.transform import from_origin

from geoship.output import open_output, read_layer

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

TILES = 5 * 5


@pytest.fixture
def scene(tmp_path):
    return write(tmp_path / "scene.tif", sea(1000, 1000, fleet(1000, 1000, 97)))


@pytest.fixture
def batch(tmp_path, model):
    """The arguments for three overlapping granules of one acquisition."""
    for number in range(3):
        place = from_origin(500_000 + number * 2910, 5_000_000, 10, 10)
        write(tmp_path / f"granule{number}.tif", sea(420, 420, fleet(420, 420, 97)), transform=place)
    return [tmp_path / "granule*.tif", "--model", model, "--time", "2024-05-01T10:56:19Z"]


@pytest.fixture
def interrupt(detector, monkeypatch, run):
    """Run a command, press Ctrl-C at its eleventh tile, and let that tile hang until the command has returned."""

    def interrupt(*arguments):
        returned, searched, detect = threading.Event(), [], detector._detect

        def hang(*tile):
            searched.append(threading.current_thread())
            if len(searched) == 11:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                assert returned.wait(60)
            return detect(*tile)

        with monkeypatch.context() as patch:
            patch.setattr(detector, "_detect", hang)
            result = run("detect", *arguments, "--device", "cpu", "--workers", 1)
            assert searched[0].is_alive()
            returned.set()
            for thread in threading.enumerate():
                if thread.name.startswith("geoship"):
                    thread.join(60)
        assert (result.status, len(searched)) == (130, 11)
        detector.calls.clear()

    return interrupt


def in_child(mishap, *arguments):
    """Children are forked from a server that has imported geoship, so each costs only its own work."""
    from detection import mishaps

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["geoship.detection.threads", "geoship.cli.detect"])
    child = context.Process(target=getattr(mishaps, mishap), args=arguments)
    child.start()
    child.join(120)
    return child.exitcode


def contents(path):
    scenes = read_layer(path, "scenes")
    return rows(read_layer(path, "ships")), scenes.to_wkt().astype(str).to_numpy().tolist()


def test_ctrl_c_stops_at_once_and_a_long_scene_goes_on_from_its_tiles(
    tmp_path, scene, model, interrupt, detect, detector
):
    out = tmp_path / "ships.gpkg"
    interrupt(scene, "-o", out, "--model", model)
    (journal,) = (tmp_path / "ships.gpkg.resume").iterdir()
    finished = len(journal.read_text().split())
    journal.write_bytes(journal.read_bytes()[:-9])  # As if killed while writing the last line.
    resumed = detect(scene, out)
    assert len(detector.calls) == TILES - (finished - 1) < TILES - 5
    assert rows(resumed) == rows(detect(scene))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["scene.tif", "ships.gpkg"]


@pytest.mark.parametrize("change", ["pixels", "weights", "settings"])
def test_tiles_of_other_work_are_not_taken_for_finished(tmp_path, scene, model, interrupt, detect, detector, change):
    interrupt(scene, "-o", tmp_path / "ships.gpkg", "--model", model)
    if change == "pixels":
        write(scene, sea(1000, 1000, fleet(1000, 1000, 89)))
    if change == "weights":
        retrain(model)
    detect(scene, tmp_path / "ships.gpkg", min_score=0.45 if change == "settings" else None)
    assert len(detector.calls) == TILES


def test_kill_9_at_any_of_20_moments_loses_nothing_and_doubles_nothing(tmp_path, batch, detect_command):
    length = multiprocessing.get_context("forkserver").Value("q", lock=False)
    assert in_child("killed", [*batch, "-o", tmp_path / "whole.gpkg"], 0, length) == 0
    whole, survived = contents(tmp_path / "whole.gpkg"), set()
    assert len(whole[0]) == 5 * (4 + 3 + 3)

    for step in range(1, 21):
        out = tmp_path / f"killed{step}.gpkg"
        assert in_child("killed", [*batch, "-o", out], length.value * step // 21, length) == -signal.SIGKILL
        survived.add(len(read_layer(out, "scenes")) if out.exists() else 0)
        assert detect_command(*batch, "-o", out).status == 0
        assert contents(out) == whole
    assert survived >= {0, 1, 2}


@pytest.mark.parametrize("full", ["journal", "geopackage"])
def test_a_full_disk_is_named_and_loses_nothing(tmp_path, batch, scene, detect_command, full):
    write(scene, sea(1000, 1000, fleet(1000, 1000, 37)))
    out, whole = tmp_path / "ships.gpkg", tmp_path / "whole.gpkg"
    for path in out, whole:
        detect_command(*batch, "-o", path)
    before = contents(out)
    room = 4000 if full == "journal" else out.stat().st_size

    assert in_child("out_of_space", [scene, *batch, "-o", out], room, tmp_path / "messages") == 2
    (line,) = (tmp_path / "messages").read_text().splitlines()
    assert ("ships.gpkg" in line, "resume" in line, "space" in line) == (True, full == "journal", True)
    assert contents(out) == before
    for path in out, whole:
        assert detect_command(scene, *batch, "-o", path).status == 0
    assert contents(out) == contents(whole)


def test_a_second_geoship_on_the_same_output_is_refused(tmp_path, scene, detect_command, detector):
    with open_output(tmp_path / "ships.gpkg"):
        result = detect_command(scene, "-o", tmp_path / "ships.gpkg")
    assert (result.status, "another geoship" in result.err, detector.calls) == (2, True, [])
    assert detect_command(scene, "-o", tmp_path / "ships.gpkg").status == 0
