"""Spread small jobs, one for each image, over the cores."""

import os
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor

from geoship.bars import Bar


def in_threads[Item, Result](
    job: Callable[[Item], Result], items: Collection[Item], doing: str, workers: int | None = None
) -> list[Result]:
    """Results in order. After an error no new job starts, and those under way end before it is raised.

    Dask would take about as long to schedule such a job as the job takes.
    """
    pool = ThreadPoolExecutor(workers or os.process_cpu_count())
    try:
        return list(Bar(pool.map(job, items), doing, len(items), unit="image"))
    finally:
        pool.shutdown(cancel_futures=True)
