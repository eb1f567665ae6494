"""Independent jobs on local processes or a Dask cluster. One that fails, even by crashing, stops no other."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from typing import Any, TypeVar

from tqdm import tqdm

from lf_perception.errors import LfpError

Job = TypeVar("Job")
Result = TypeVar("Result")


def _in_own_process(work: Callable[[Job], Result], job: Job) -> Result:
    """A pool that several jobs shared would be broken for all by one crash."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, job).result()


def _cluster(address: str, stack: ExitStack) -> Any:
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise LfpError("A cluster needs Dask. In the checkout, run: pip install '.[cluster]'") from error
    try:
        client = stack.enter_context(Client(address, set_as_default=False, timeout=10))
    except (OSError, ValueError) as error:
        raise LfpError(f"No Dask scheduler answers at {address} ({error}). Give one like tcp://host:8786.") from error
    if not client.nthreads():
        raise LfpError(f"The cluster at {address} has no workers. Start some with 'dask worker {address}'.")
    return client.get_executor(pure=False)


def run_each(
    work: Callable[[Job], Result], jobs: Sequence[Job], processes: int, cluster: str, label: str
) -> list[Result]:
    """For jobs that must all succeed: their results, in their order."""
    results = {}
    for job, result in tqdm(run_all(work, jobs, processes, cluster), label, len(jobs), leave=False):
        if isinstance(result, BaseException):
            raise (
                result
                if isinstance(result, LfpError)
                else LfpError(f"A job's process failed: {result!r}. Try --jobs 1.")
            )
        results[id(job)] = result
    return [results[id(job)] for job in jobs]


def run_all(
    work: Callable[[Job], Result], jobs: Sequence[Job], processes: int, cluster: str = ""
) -> Iterator[tuple[Job, Result | BaseException]]:
    """Each job with its result or its error, as they finish."""
    with ExitStack() as stack:
        futures: dict[Future[Result], Job]
        if cluster:
            executor = _cluster(cluster, stack)
            futures = {executor.submit(work, job): job for job in jobs}
        else:
            threads = ThreadPoolExecutor(processes)
            stack.callback(threads.shutdown, cancel_futures=True)
            futures = {threads.submit(_in_own_process, work, job): job for job in jobs}
        for future in as_completed(futures):
            yield futures[future], future.exception() or future.result()
