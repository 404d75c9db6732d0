"""Spread small jobs, one for each image, over the cores."""

import os
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(
    job: Callable[[Item], Result], items: Collection[Item], doing: str, workers: int | None = None
) -> list[Result]:
    """Results in order. After an error no new job starts, and those under way end before it is raised.

    Dask would take about as long to schedule such a job as the job takes.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = ThreadPoolExecutor(workers or cores)
    try:
        return list(tqdm(pool.map(job, items), doing, len(items), leave=False, disable=None, unit="image"))
    finally:
        pool.shutdown(cancel_futures=True)
