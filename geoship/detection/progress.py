"""What a run tells its user: a bar while it works, and one line at the end."""

import logging
import sys
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

lazy from geoship.bars import Bar

log = logging.getLogger("geoship")


@dataclass
class Summary:
    """Also what `--json` prints."""

    output: str
    ships: int = 0
    """Added by this run."""
    searched: list[str] = field(default_factory=list)
    """Names, as in the `scenes` layer. A scene that was read in part is also among the failed."""
    skipped: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    unchecked: list[str] = field(default_factory=list)
    ais: Any = None
    report: str | None = None
    seconds: float = 0.0

    def __str__(self) -> str:
        others = {"already done": self.skipped, "not read in full": self.failed}
        scenes = [
            _count(len(self.searched), "new scene" if self.skipped else "scene"),
            *(f"{len(each)} {what}" for what, each in others.items() if each),
        ]
        sentences = [f"{_count(self.ships, 'ship')} in {', '.join(scenes)}, {self.seconds:.1f} s: {self.output}."]
        if self.ais:
            sentences.append(f"{str(self.ais).rstrip('.')}.")
        if self.report:
            sentences.append(f"Report: {self.report}.")
        if self.unchecked:
            sentences.append(f"Not checked: {', '.join(self.unchecked)}.")
        return " ".join(sentences)


class Progress:
    """A bar, on a terminal only, that counts scenes and parts of them. Any thread may move it."""

    def __init__(self, scenes: int, *, shown: bool) -> None:
        self._bar, self._lock = None, Lock()
        if shown and sys.stderr.isatty():
            layout = "{percentage:3.0f}% |{bar}| {n:.1f}/{total} scenes, {elapsed} gone, {remaining} left"
            self._bar = Bar(total=scenes, bar_format=layout, smoothing=0.05)

    def advance(self, scenes: float) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.update(min(scenes, self._bar.total - self._bar.n))

    def warn(self, message: str) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.clear()
            log.warning("%s", message)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
