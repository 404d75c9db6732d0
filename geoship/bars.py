"""Progress bars, which appear only on a terminal."""

from threading import RLock
from typing import Any

from tqdm import tqdm


class Bar(tqdm):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **{"leave": False, "disable": None} | options)


# tqdm's own lock is a system semaphore, which starts a process to watch it and is reported as leaked at exit.
Bar.set_lock(RLock())
