"""Runs kernels side by side. No thread outlives its call, so a process may fork between calls."""

import _thread
import contextvars
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import TypeVar

Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def side_by_side(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """The jobs' results, in order. They share the caller's time limit."""
    if len(jobs) < 2 or cores() < 2:
        return [job() for job in jobs]
    results, waiting = {}, list(enumerate(jobs))
    unclaimed = iter(waiting)  # shared, so each job goes to whichever thread is free

    def work() -> None:
        try:
            for index, job in unclaimed:
                results[index] = job()
        finally:
            waiting.clear()  # after an error, no further job starts

    helpers: list[Future[None]] = []
    try:
        for _ in range(min(cores(), len(jobs)) - 1):
            helpers.append(_start(work))
        work()
    finally:
        wait(helpers)
    for helper in helpers:
        helper.result()
    return [results[index] for index in range(len(jobs))]


def _start(work: Callable[[], None]) -> Future[None]:
    """Unlike `Thread.start`, does not wait for the other core to wake, which can take half a millisecond."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            work()
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)

    _thread.start_new_thread(contextvars.copy_context().run, (run,))
    return outcome
