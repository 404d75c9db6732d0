from functools import partial

import msgspec
import pytest
from detection.blobs import BlobDetector

import geoship
from geoship import tiling
from geoship.detection import devices
from geoship.models import CARD, WEIGHTS, load_model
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
    """A valid model folder, whose weights the blob detector stands in for."""
    folder, real = tmp_path_factory.mktemp("model"), load_model()
    card = msgspec.structs.replace(real.card, longest_px=96, min_score=0.4)
    (folder / CARD).write_bytes(msgspec.yaml.encode(card))
    (folder / WEIGHTS).write_bytes(real.weights)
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
