"""What runs on a cluster's worker: choose its device, load the model once, and search chunks."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from pathlib import Path
from threading import Lock

import cv2
from dask.local import synchronous_executor
from dask.system import CPU_COUNT
from distributed import Worker
from filelock import BaseFileLock, FileLock, Timeout

from geoship.detection.devices import Detectors, find_gpus
from geoship.detection.findings import Findings
from geoship.detection.graph import search_chunk
from geoship.errors import GeoshipError

_setting_up = Lock()


def serve(worker: Worker, plugin: str, chunk: bytes) -> bytes:
    """The findings or the error, pickled. Dask would log a failed task's arguments, which may hold a signed URL."""
    found: dict[int, Findings] = {}
    try:
        with _setting_up:
            detectors, threads = _equip(worker, plugin)
        with ThreadPoolExecutor(threads) if threads > 1 else synchronous_executor as pool:
            search_chunk(pickle.loads(chunk), detectors, pool, threads, found.update)
    except GeoshipError as error:
        return pickle.dumps(type(error)(f"worker {worker.address}: {error}"))
    return pickle.dumps(found)


@lru_cache(2)
def _equip(worker: Worker, plugin: str) -> tuple[Detectors, int]:
    """The detector, and the threads that each task has: a GPU needs its share of the machine's cores to feed it."""
    model, device, thorough = pickle.loads(worker.plugins[plugin].contents)  # type: ignore[attr-defined]
    cv2.setNumThreads(0)
    chosen = choose_device(device, Path(worker.local_directory).parent, worker.address)
    threads = 1 if chosen == "cpu" else max(1, CPU_COUNT // (len(find_gpus(device)) * worker.state.nthreads))
    return Detectors(model, [chosen], thorough=thorough), threads


def choose_device(device: str, folder: Path, address: str) -> str:
    """A GPU of this worker's own. When all are taken it uses the CPU, or shares one if `cuda` was asked for."""
    gpus = find_gpus(device)
    claimed, _ = claim_gpu(folder, tuple(gpus.items()))
    return claimed or (list(gpus)[hash(address) % len(gpus)] if device == "cuda" else "cpu")


@cache
def claim_gpu(folder: Path, gpus: tuple[tuple[str, str], ...]) -> tuple[str | None, BaseFileLock | None]:
    """The first GPU that no other worker of this machine has. The cache holds its lock until this process ends."""
    for name, identity in gpus:
        lock = FileLock(folder / f"geoship-gpu-{identity}.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        return name, lock
    return None, None
