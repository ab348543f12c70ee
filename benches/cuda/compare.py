#!/usr/bin/env python3
"""Times CUDA kernels on the CPU beside the same algorithms in OpenMP: `compare.py QOPT [WORKLOAD…]`.

It prints the table of docs/cuda.md. clang++ must be on the path.
"""

import math
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CORES = (1, 2)
PLAIN = ["clang++", "-x", "c++", "-std=c++20", "-O3", "-march=native", "-fopenmp", "-frtlib-add-rpath"]


def run(program: Path, cores: int) -> tuple[float, float]:
    """The fastest run's seconds, and the checksum."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    environment = os.environ | {"OMP_NUM_THREADS": str(cores)}
    seconds, checksum = subprocess.check_output(["taskset", "--cpu-list", allowed, program], env=environment).split()
    return float(seconds), float(checksum)


def compare(qopt: str, source: Path, folder: Path) -> list[float]:
    ours, plain = folder / "ours", folder / "plain"
    subprocess.run([qopt, "build", source, "-o", ours], check=True)
    subprocess.run([*PLAIN, source, "-o", plain], check=True)
    cells, ratios = [], []
    for cores in CORES:
        (seconds, checksum), (plain_seconds, expected) = run(ours, cores), run(plain, cores)
        if not math.isclose(checksum, expected, rel_tol=1e-3):
            sys.exit(f"{source.name}: the checksum is {checksum}, not {expected}")
        ratios.append(plain_seconds / seconds)
        cells += [f"{seconds * 1e3:.3g}", f"{ratios[-1]:.2f}"]
    print(f"| `{source.stem}` | {' | '.join(cells)} |", flush=True)
    return ratios


def main(qopt: str, *names: str) -> None:
    sources = [HERE / f"{name}.cu" for name in names] or sorted(HERE.glob("*.cu"))
    print("| Workload | One core, ms | Speed-up | Two cores, ms | Speed-up |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        ratios = [compare(qopt, source, Path(folder)) for source in sources]
    means = [f"| **{statistics.geometric_mean(column):.2f}**" for column in zip(*ratios, strict=True)]
    print(f"| Geometric mean | {' | '.join(means)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
