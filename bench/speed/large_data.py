"""Fit more rows than the workers' memory holds, and time Dask against plain arrays.

Run it on an idle Linux machine. The rows are written to a
temporary folder, which is removed afterwards.
"""

import argparse
import os
import resource
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster, get_task_stream, wait

from bench.report import print_kernels
from pufast import PULogisticRegression
from pufast.datasets import make_pu_classification

FEATURES = 20
PARTITION_ROWS = 800_000  # 128 MB, which is Dask's usual size
WORKERS = 2
PENALTIES: tuple[float | str, ...] = (1.0, "auto")

Files = list[tuple[Path, Path]]  # each partition's rows and labels


def write(folder: Path, partitions: int) -> Files:
    coef = np.linspace(-1, 1, FEATURES)
    files = [(folder / f"X{k}.npy", folder / f"s{k}.npy") for k in range(partitions)]
    for seed, paths in enumerate(files):
        X, s, _ = make_pu_classification(
            PARTITION_ROWS, FEATURES, label_frequency=0.3, coef=coef, random_state=seed
        )
        arrays: list[np.ndarray] = [X, s.astype(np.int8)]
        for path, array in zip(paths, arrays, strict=True):
            with path.open("wb") as file:
                np.save(file, array)
                os.fsync(file.fileno())
    return files


def read_rows(path: Path, cached: bool) -> np.ndarray:
    if not cached:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return np.load(path)


def open_lazily(files: Files, cached: bool = True) -> tuple[da.Array, da.Array]:
    shape = PARTITION_ROWS, FEATURES
    rows = [dask.delayed(read_rows)(path, cached) for path, _ in files]
    labels = [dask.delayed(np.load)(path) for _, path in files]
    return (
        da.concatenate([da.from_delayed(part, shape, float) for part in rows]),
        da.concatenate([da.from_delayed(part, shape[:1], np.int8) for part in labels]),
    )


@contextmanager
def cluster(folder: Path, memory_limit: int) -> Iterator[Client]:
    with (
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=folder,
        ) as workers,
        Client(workers) as client,
    ):
        X, s, _ = make_pu_classification(4000, random_state=0)
        PULogisticRegression(C=1.0).fit(da.from_array(X, (500, -1)), s)  # the imports
        yield client


def timed(C: float | str, X: Any, s: Any) -> tuple[float, PULogisticRegression]:
    began = time.perf_counter()
    model = PULogisticRegression(C, n_threads=WORKERS).fit(X, s)
    return time.perf_counter() - began, model


def worker_usage(dask_worker: Any) -> tuple[int, int]:
    """Bytes of results and data sent so far, and the most memory held."""
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return dask_worker.transfer_outgoing_bytes_total, peak


def usage(client: Client) -> tuple[int, int, int]:
    """`worker_usage` over all workers, and the bytes of all loopback traffic."""
    sent, peaks = zip(*client.run(worker_usage).values(), strict=True)
    return sum(sent), max(peaks), psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def from_disk(folder: Path, files: Files, memory_limit: int) -> None:
    size = len(files) * PARTITION_ROWS * FEATURES * 8
    print(
        f"{len(files) * PARTITION_ROWS:,} x {FEATURES} ({size / 1e9:.1f} GB) in files; "
        f"{WORKERS} workers of one thread and {memory_limit / 1e9:.1f} GB each"
    )
    row = "{:<6}{:<12}{:>8}{:>8}{:>8}{:>14}{:>13}{:>14}{:>8}"
    titles = "seconds", "passes", "rounds", "workers sent", "all traffic", "worker peak"
    print(row.format("C", "read from", *titles, "c"))
    with cluster(folder, memory_limit) as client:
        for C, cached in (*((C, True) for C in PENALTIES), (PENALTIES[0], False)):
            sent_before, _, traffic_before = usage(client)
            with get_task_stream(client) as stream:
                seconds, model = timed(C, *open_lazily(files, cached))
            sent, peak, traffic = usage(client)
            keys = [task["key"] for task in stream.data]
            passes = sum("read_rows" in str(key) for key in keys) / len(files)
            rounds = len({key[0] for key in keys if "pufast-round" in key[0]})
            moved = sent - sent_before, traffic - traffic_before, peak
            print(
                row.format(
                    C,
                    "page cache" if cached else "disk",
                    f"{seconds:.1f}",
                    f"{passes:g}",
                    rounds,
                    *(f"{count / 1e6:.1f} MB" for count in moved),
                    f"{model.label_frequency_:.4f}",
                )
            )


def in_memory(folder: Path, files: Files) -> None:
    print(f"\nIn memory, on {WORKERS} cores: seconds (best of 2), and times NumPy's")
    row = "{:<12}{:<6}{:>8}{:>16}{:>16}{:>12}"
    print(row.format("rows", "C", "NumPy", "Dask threads", "cluster", "coef_ gap"))

    def best(X: Any, s: Any) -> list[tuple[float, PULogisticRegression]]:
        runs = ([timed(C, X, s) for _ in range(2)] for C in PENALTIES)
        return [min(pair, key=lambda run: run[0]) for pair in runs]

    counts = sorted({max(len(files) // 5, 1), len(files)})
    local, remote = [], []
    for count in counts:
        with dask.config.set(num_workers=WORKERS):
            X, s = dask.persist(*open_lazily(files[:count]))
            local.append((best(*dask.compute(X, s)), best(X, s)))
    del X, s
    with cluster(folder, memory_limit=0) as client:
        for count in counts:
            X, s = client.persist(open_lazily(files[:count]))
            wait([X, s])
            remote.append(best(X, s))
    for count, (plain, threads), processes in zip(counts, local, remote, strict=True):
        runs = zip(PENALTIES, plain, threads, processes, strict=True)
        for C, (base, model), *others in runs:
            gap = max(np.abs(other.coef_ - model.coef_).max() for _, other in others)
            times = (f"{seconds:.2f} ({seconds / base:.1f}x)" for seconds, _ in others)
            rows = f"{count * PARTITION_ROWS:,}"
            print(row.format(rows, C, f"{base:.2f}", *times, f"{gap:.0e}"))


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m bench.speed.large_data", description=__doc__
    )
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--worker-memory", type=float, default=1.0, metavar="GB")
    parser.add_argument("--folder", type=Path, help="where the temporary folder goes")
    options = parser.parse_args()
    print_kernels()
    partitions = max(round(options.rows / PARTITION_ROWS), 1)
    needed = partitions * PARTITION_ROWS * (8 * FEATURES + 1)
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        if shutil.disk_usage(folder).free < 1.2 * needed:
            parser.error(f"{folder.parent} lacks {needed / 1e9:.1f} GB. Give --folder.")
        files = write(folder, partitions)
        from_disk(folder, files, int(1e9 * options.worker_memory))
        fitting = int(psutil.virtual_memory().available / 3 / needed * partitions)
        in_memory(folder, files[: max(fitting, 1)])


if __name__ == "__main__":
    main()
