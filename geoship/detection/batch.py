"""Many scenes into one output: a bounded number in flight, each committed in its turn."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Protocol, TypeVar

from geoship import __version__
from geoship.detection.findings import Findings, scene_findings
from geoship.detection.graph import Chunk, Report, plan_chunks
from geoship.detection.journal import Journal, remove_journal
from geoship.detection.options import Options
from geoship.detection.progress import Progress, Summary
from geoship.errors import GeoshipError, UnreadableError
from geoship.flags import unchecked
from geoship.models import Model
from geoship.output import Output, SceneRecord, footprint_of, ship_table
from geoship.scene import Scene, describe, safe_source

T = TypeVar("T")
R = TypeVar("R")

MOST_DESCRIBED_AT_ONCE = 8


class Engine(Protocol):
    """Where chunks are searched."""

    chunk_tiles: tuple[int, int]
    scenes_at_once: int

    def search(self, chunks: Sequence[Chunk], report: Report) -> None:
        """Returns when all are done. Several threads call it at once, each for its own scene."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Batch:
    """Only the calling thread touches the output, in the order given, so names and rows never depend on timing."""

    model: Model
    options: Options
    engine: Engine
    output: Output
    progress: Progress
    summary: Summary

    def run(self, sources: Sequence[str]) -> None:
        at_once = self.engine.scenes_at_once
        with (
            closing(_in_order(self._describe, sources, min(at_once, MOST_DESCRIBED_AT_ONCE))) as described,
            closing(_in_order(self._search, self._still_to_do(described), at_once)) as searched,
        ):
            for scene, findings in searched:
                self._commit(scene, findings)

    def _describe(self, source: str) -> Scene:
        options = self.options
        scene = describe(source, bands=options.bands, gsd=options.gsd, time=options.time, aoi=options.aoi)
        if options.ais and not scene.acquired:
            raise GeoshipError(f"{scene.source}: --ais needs to know when it was taken. Give that with --time.")
        return scene

    def _still_to_do(self, described: Iterable[tuple[str, Future[Scene]]]) -> Iterator[Scene]:
        """Until one input proves to be a scene, the fault may be in the command: then nothing is written."""
        refused: list[tuple[str, GeoshipError]] = []
        seen: set[str] = set()
        for source, future in described:
            try:
                scene = future.result()
            except GeoshipError as error:
                refused.append((source, error))
            else:
                yield from self._admit(scene, seen)
            if seen:
                self._refuse(refused)
        if refused and not any(isinstance(error, UnreadableError) for _, error in refused):
            raise refused[0][1]
        self._refuse(refused)

    def _admit(self, scene: Scene, seen: set[str]) -> Iterator[Scene]:
        name, is_copy = self.output.name_for(scene), scene.fingerprint in seen
        seen.add(scene.fingerprint)
        if is_copy or self.output.is_done(scene.fingerprint, self.options.settings(self.model, scene)):
            self.summary.skipped.append(name)
            self.progress.advance(1)
            if not is_copy:
                remove_journal(self.output.path, scene)
        else:
            yield scene

    def _refuse(self, refused: list[tuple[str, GeoshipError]]) -> None:
        for source, error in refused:
            shown = safe_source(source)
            record = SceneRecord(name=PurePath(shown).name, source=shown, status="failed", error=str(error))
            record = replace(record, name=self.output.name_for(record))
            self._note(record, self.output.commit(record))
            self.progress.advance(1)
        refused.clear()

    def _search(self, scene: Scene) -> Findings:
        chunks = plan_chunks(scene, self.model.card, self.options.threshold(self.model), *self.engine.chunk_tiles)
        plan = sorted((tile.number, tile.scale.shrink, tile.window) for chunk in chunks for tile in chunk.tiles)
        journal = Journal(self.output.path, scene, repr((__version__, self.options.settings(self.model, scene), plan)))
        done, total = journal.read(), len(plan)
        self.progress.advance(len(done) / total if total else 1)

        def report(found: dict[int, Findings]) -> None:
            done.update(found)
            if len(done) < total:
                journal.add(found)
            self.progress.advance(len(found) / total)

        left = [replace(chunk, tiles=[tile for tile in chunk.tiles if tile.number not in done]) for chunk in chunks]
        self.engine.search([chunk for chunk in left if chunk.tiles], report)
        return scene_findings(scene, [done[number] for number in sorted(done)])

    def _commit(self, scene: Scene, future: Future[Findings]) -> None:
        name, model = self.output.name_for(scene), self.model
        settings = self.options.settings(model, scene)
        record = SceneRecord.of(scene, name=name, settings=settings, model=model.card.name, weights_hash=model.sha256)
        try:
            found = future.result()
        except UnreadableError as error:
            record = replace(record, status="failed", error=str(error))
            self._note(record, self.output.commit(record))
            return
        record = replace(record, footprint=footprint_of(scene, found.searched))
        if found.searched.is_empty and not found.unreadable:
            lack = "it is all nodata" if scene.area is None else "none of its pixels are in --aoi"
            self.progress.warn(f"{scene.source}: nothing to search, since {lack}.")
        if found.unreadable:
            share = found.searched.area / (scene.width * scene.height)
            cause = f"{scene.source}: truncated, corrupt or out of reach; {share:.0%} of it was searched."
            record = replace(
                record, status="partial" if share else "failed", error=f"{cause} Fetch it again and rerun."
            )
        ships = ship_table(scene, found.hulls, model.card, name=name, at_edge=found.at_edge)
        self._note(record, self.output.commit(record, ships))
        remove_journal(self.output.path, scene)
        self.summary.unchecked = sorted({*self.summary.unchecked, *unchecked(ships)})

    def _note(self, record: SceneRecord, ships_added: int) -> None:
        self.summary.ships += ships_added
        if record.status != "failed":
            self.summary.searched.append(record.name)
        if record.error:
            self.summary.failed[record.name] = record.error
            self.progress.warn(record.error)


def _in_order(work: Callable[[T], R], items: Iterable[T], at_once: int) -> Iterator[tuple[T, Future[R]]]:
    """Each item with the future of its work, which runs on so many threads and never gets far ahead."""
    pool = ThreadPoolExecutor(at_once, "geoship-scenes")
    waiting: deque[tuple[T, Future[R]]] = deque()
    try:
        for item in items:
            waiting.append((item, pool.submit(work, item)))
            while waiting and (len(waiting) > at_once or waiting[0][1].done()):
                yield waiting.popleft()
        while waiting:
            yield waiting.popleft()
        pool.shutdown()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
