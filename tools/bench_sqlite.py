"""Times bare SQLite with the store's settings: the least that a durable write can cost."""

import multiprocessing
import sqlite3
import subprocess
import time
from contextlib import closing
from multiprocessing.synchronize import Barrier
from pathlib import Path


def connect(folder: Path) -> closing[sqlite3.Connection]:
    db = sqlite3.connect(folder / "bare.db", timeout=60, isolation_level=None)
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = FULL")
    db.execute("CREATE TABLE IF NOT EXISTS rows (body TEXT)")
    return closing(db)


def commit(db: sqlite3.Connection) -> None:
    db.execute("INSERT INTO rows VALUES (?)", ["x" * 200])


def write_between(barrier: Barrier, folder: Path, commits: int) -> None:
    with connect(folder) as db:
        barrier.wait()
        for _ in range(commits):
            commit(db)
        barrier.wait()


def bare_commits_per_second(folder: Path, commits: int, writers: int) -> float:
    """Each writer is a process, and adds one small row in each transaction."""
    barrier = multiprocessing.Barrier(writers + 1, timeout=120)
    share = barrier, folder, commits // writers
    with connect(folder):
        pass
    processes = [
        multiprocessing.Process(target=write_between, args=share)
        for _ in range(writers)
    ]
    for process in processes:
        process.start()
    barrier.wait()
    start = time.perf_counter()
    barrier.wait()
    seconds = time.perf_counter() - start
    for process in processes:
        process.join()
    return commits / seconds


def bare_write_seconds(folder: Path) -> float:
    """Starting `true`, then opening SQLite, one commit, and the checkpoint that closing makes."""
    start = time.perf_counter()
    subprocess.run(["true"], capture_output=True, check=True)
    with connect(folder) as db:
        commit(db)
    return time.perf_counter() - start
