"""Search on this machine's threads, with nothing to start and no port."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from threading import Semaphore

import cv2
from dask.system import CPU_COUNT

from geoship.detection.chunks import Chunk, Report
from geoship.detection.devices import Detectors, find_gpus
from geoship.detection.graph import search_chunk
from geoship.models import Model

SMALL_CHUNK_TILES = 16


class Threads:
    chunk_tiles = (16, 64)
    """Columns and rows. Memory follows a chunk's width, and only blocks on its border are decoded twice."""

    def __init__(self, model: Model, device: str, workers: int | None, *, thorough: bool) -> None:
        self.scenes_at_once = self._threads = workers or CPU_COUNT
        self._detectors = Detectors(model, list(find_gpus(device)) or ["cpu"], thorough=thorough)
        self._pool = ThreadPoolExecutor(self._threads, "geoship")
        # One large chunk keeps many threads busy, and more would only hold more pixels. A JPEG feeds just a few.
        self._large = Semaphore(1 if self._threads < 8 else 2)
        self._large_sequential = Semaphore(max(1, self._threads // 2))
        # Every core has a task already, so OpenCV's own threads would only get in their way.
        self._opencv_threads = cv2.getNumThreads()
        cv2.setNumThreads(0)

    def search(self, chunks: Sequence[Chunk], report: Report) -> None:
        # One thread loads the network while the others decode. If that fails, the first tile raises the error.
        self._pool.submit(self._detectors.load)
        for chunk in chunks:
            turn = self._large_sequential if chunk.scene.sequential else self._large
            with turn if len(chunk.tiles) > SMALL_CHUNK_TILES else nullcontext():
                search_chunk(chunk, self._detectors, self._pool, self._threads, report)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        cv2.setNumThreads(self._opencv_threads)
