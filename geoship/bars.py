"""Progress bars, which appear only on a terminal."""

from threading import RLock
from typing import Any

from tqdm import tqdm


class Bar(tqdm):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **{"leave": False, "disable": None} | options)


# tqdm's own lock is a system semaphore, which starts a process to watch it and is reported as leaked at exit.
Bar.set_lock(RLock())


def share_lock() -> None:
    """Give that lock to other libraries' bars, such as torch's. It holds for the whole process, so is for commands."""
    tqdm.set_lock(Bar.get_lock())
