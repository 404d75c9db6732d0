"""Runs of `geoship detect` that come to harm. Each is the whole life of a child process."""

import itertools
import os
import resource
import signal
import sys
import threading
from pathlib import Path

from detection.blobs import BlobDetector

import geoship
from geoship import tiling
from geoship.cli import main
from geoship.detection import devices


def _detect(arguments):
    tiling.TILE_PX, tiling.CELL_PX = 256, 128
    devices.load_detector = lambda *_, **__: BlobDetector()
    return main(["detect", "--device", "cpu", "--quiet", *map(str, arguments)])


def killed(arguments, moment, length):
    """Time is counted in geoship's own calls and returns, so moments fall inside transactions and writes too."""
    package, clock = str(Path(geoship.__file__).parent), itertools.count(1)

    def tick(frame, *_):
        if frame.f_code.co_filename.startswith(package) and next(clock) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    threading.setprofile(tick)
    sys.setprofile(tick)
    _detect(arguments)
    length.value = next(clock)


def out_of_space(arguments, room, messages):
    """No file can grow past `room` bytes."""
    with Path(messages).open("w") as sys.stderr:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        status = _detect(arguments)
    os._exit(status)
