"""Search on a dask.distributed cluster. Workers read their own pixels, and only findings come back."""

import hashlib
import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, get_worker
from distributed.client import ClosedClientError
from distributed.utils import silence_logging_cmgr

from geoship import __version__
from geoship.detection.chunks import Chunk, Report
from geoship.errors import GeoshipError, UnreadableError
from geoship.models import Model
from geoship.tiling import CHUNK_TILES

log = logging.getLogger("geoship")

CONNECT_S = 10
POLL_S = 0.2
STOPPED = "--scheduler: the cluster stopped or cancelled the work. Run the same command again to go on."


class Cluster:
    chunk_tiles = (CHUNK_TILES, CHUNK_TILES)
    scenes_at_once = 64
    """A scene in flight costs this process little: its tile plan and its findings."""

    def __init__(self, model: Model, device: str, client: Client | str, *, thorough: bool) -> None:
        self._ours = ExitStack()
        self._client = self._ours.enter_context(_connect(client)) if isinstance(client, str) else client
        self._tasks = self._client.get_executor(pure=False)
        self._closed = False
        # The plugin stays, under a name that says what it holds, so a later run with this model loads nothing.
        contents = hashlib.sha256(repr((model.card, model.sha256, device, thorough)).encode())
        self._plugin = f"geoship-{contents.hexdigest()[:24]}"
        self._client.register_plugin(_parcel(pickle.dumps((model, device, thorough))), name=self._plugin)
        if not self._client.nthreads():
            log.info("The cluster has no workers yet. Waiting for some to join.")

    def search(self, chunks: Sequence[Chunk], report: Report) -> None:
        try:
            pending = {self._tasks.submit(_envoy(), __version__, self._plugin, pickle.dumps(each)) for each in chunks}
        except ClosedClientError as error:
            raise GeoshipError(STOPPED) from error
        while pending:
            # A client that is closed leaves its futures pending for ever, so this cannot wait on them alone.
            done, pending = wait(pending, POLL_S, FIRST_COMPLETED)
            if self._closed or self._client.status != "running" or any(future.cancelled() for future in done):
                raise GeoshipError(STOPPED)
            for future in done:
                try:
                    answer = future.result()
                except KilledWorker as error:
                    cause = "several workers died on it. See their logs; they may need more memory."
                    raise UnreadableError(f"{chunks[0].scene.source}: {cause}") from error
                report(_unpack(answer))

    def close(self) -> None:
        self._closed = True
        with self._ours:
            if self._client.status == "running":
                self._tasks.shutdown(wait=False)


@contextmanager
def _connect(address: str) -> Iterator[Client]:
    # Dask logs tracebacks when its scheduler goes, and `search` says that in one line.
    with silence_logging_cmgr(logging.CRITICAL):
        try:
            client = Client(address, timeout=CONNECT_S, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise GeoshipError(
                f"--scheduler {address}: cannot connect ({error}). Give the address that `dask scheduler` printed."
            ) from error
        with closing(client):
            yield client


def _unpack(answer: bytes | str) -> Any:
    if isinstance(answer, str):
        raise GeoshipError(answer)
    result = pickle.loads(answer)
    if isinstance(result, GeoshipError):
        raise result
    return result


# What is defined inside a function is pickled whole, not by name. These two carry the rest as bytes, so the scheduler
# needs no geoship, and a worker without the right one can say so instead of failing to unpack its task.


def _parcel(setup: bytes) -> WorkerPlugin:
    class Parcel(WorkerPlugin):
        idempotent = True
        contents = setup

    return Parcel()


def _envoy() -> Callable[[str, str, bytes], bytes | str]:
    def geoship_search(version: str, plugin: str, chunk: bytes) -> bytes | str:
        worker = get_worker()
        fix = f"Install geoship {version} on every worker, restart them and run again."
        try:
            import geoship

            if geoship.__version__ != version:
                return f"worker {worker.address}: it has geoship {geoship.__version__}. {fix}"
            from geoship.detection.worker import serve
        except ImportError as error:
            return f"worker {worker.address}: it cannot import geoship ({error}). {fix}"
        return serve(worker, plugin, chunk)

    return geoship_search
