from functools import partial

import pytest
from detection.blobs import BlobDetector

import geoship
from geoship import tiling
from geoship.detection import devices
from geoship.models import CARD, WEIGHTS
from geoship.scene import Reader


@pytest.fixture
def small_tiles(monkeypatch):
    """So that small scenes have many seams."""
    monkeypatch.setattr(tiling, "TILE_PX", 256)
    monkeypatch.setattr(tiling, "CELL_PX", 128)


@pytest.fixture
def detector(monkeypatch, small_tiles):
    detector = BlobDetector()
    monkeypatch.setattr(devices, "load_detector", lambda *_, **__: detector)
    return detector


@pytest.fixture
def model(tmp_path_factory, detector):
    folder = tmp_path_factory.mktemp("model")
    (folder / CARD).write_text("name: blobs\nlongest_px: 96\narchitecture: {head: hulls, strides: [8]}\n")
    (folder / WEIGHTS).write_bytes(b"none")
    return folder


@pytest.fixture
def detect(model):
    return partial(geoship.detect, model=model, device="cpu")


@pytest.fixture
def detect_command(run, model):
    return partial(run, "detect", "--model", model, "--device", "cpu")


@pytest.fixture
def reads(monkeypatch):
    """Each window that is decoded, with its reader."""
    seen, read = [], Reader.read

    def spy(self, window, *shrink):
        seen.append((self, window))
        return read(self, window, *shrink)

    monkeypatch.setattr(Reader, "read", spy)
    return seen
