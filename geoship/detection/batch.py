"""Many scenes into one output: a bounded number in flight, each committed in its turn."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import PurePath

from geoship import __version__
from geoship.detection.chunks import Engine, plan_chunks
from geoship.detection.findings import Findings, scene_findings
from geoship.detection.in_order import InOrder
from geoship.detection.journal import Journal, remove_journal
from geoship.detection.options import Options
from geoship.detection.progress import Progress, Summary
from geoship.errors import GeoshipError, UnreadableError
from geoship.flags import unchecked
from geoship.models import Model
from geoship.output import Output, SceneRecord, footprint_of, ship_table
from geoship.scene import Scene, describe, safe_source

DESCRIBED_AT_ONCE = 4


def describe_ahead(sources: Sequence[str], options: Options) -> InOrder[str, Scene]:
    """It starts at once, so the first scenes are sampled while the engine starts."""

    def checked(source: str) -> Scene:
        scene = describe(source, bands=options.bands, gsd=options.gsd, time=options.time, aoi=options.aoi)
        if options.ais and not scene.georeferenced:
            raise GeoshipError(f"{scene.source}: --ais needs to know where it is. Georeference it, or leave --ais out.")
        if options.ais and not scene.acquired:
            raise GeoshipError(f"{scene.source}: --ais needs to know when it was taken. Give that with --time.")
        return scene

    described = InOrder(checked, sources, min(options.workers or DESCRIBED_AT_ONCE, DESCRIBED_AT_ONCE))
    described.fill()
    return described


@dataclass(frozen=True)
class Batch:
    """Only the calling thread touches the output, in the order given, so names and rows never depend on timing."""

    model: Model
    options: Options
    engine: Engine
    output: Output
    progress: Progress
    summary: Summary
    times: set[datetime | None] = field(default_factory=set)
    """When the scenes met so far were taken."""

    def run(self, described: Iterable[tuple[str, Future[Scene]]]) -> None:
        with closing(InOrder(self._search, self._still_to_do(described), self.engine.scenes_at_once)) as searched:
            for scene, findings in searched:
                self._commit(scene, findings)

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
        self.times.add(scene.acquired)
        if is_copy or self.output.is_done(scene, self.options.settings(self.model, scene)):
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
            cause = f"truncated, corrupt or out of reach; {share:.0%} of it was searched. Fetch it again and rerun."
            record = replace(record, status="partial" if share else "failed", error=f"{scene.source}: {cause}")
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
