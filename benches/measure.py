"""Builds and times the workloads."""

import math
import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import enzyme

HERE = Path(__file__).resolve().parent
SIZES = ("small", "large")


@dataclass
class Tools:
    qopt: str
    llvm: Path
    enzyme: Path
    scratch: Path


@dataclass
class Run:
    seconds: float
    primal_seconds: float
    checksum: float
    megabytes: float
    # The checksum by finite differences, if the workload finds it.
    difference: float | None


@dataclass
class Comparison:
    """One workload at one size. Each pair holds the run at default flags and the faster of that and fast-math."""

    name: str
    size: str
    ours: tuple[Run, Run]
    theirs: tuple[Run, Run]
    on_two_cores: Run | None
    compile_seconds: tuple[float, float]
    enzyme_is_right: bool

    def speedup(self, setting: int) -> float:
        return self.theirs[setting].seconds / self.ours[setting].seconds


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def execute(command: list[str], cores: int = 1, environment: dict[str, str] | None = None) -> str:
    """Returns all that a command prints."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    done = subprocess.run(
        ["taskset", "--cpu-list", allowed, *command],
        env=os.environ | {"OMP_NUM_THREADS": str(cores)} | (environment or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stdout}")
    return done.stdout


def run(program: Path, *arguments: str, cores: int = 1, environment: dict[str, str] | None = None) -> Run:
    output = execute([str(program), *arguments], cores, environment)
    printed = {key: float(value) for key, value in map(str.split, output.splitlines())}
    times, megabytes = (printed["gradient_s"], printed["primal_s"]), printed.get("peak_kb", math.nan) / 1024
    return Run(*times, printed["checksum"], megabytes, printed.get("difference"))


def faster(*runs: Run) -> Run:
    return min(runs, key=lambda one: one.seconds)


def compare(tools: Tools, source: Path) -> list[Comparison]:
    ours, ours_fast, theirs, theirs_fast = (tools.scratch / name for name in ("a", "b", "c", "d"))
    execute([tools.qopt, "build", str(source), "-ffast-math", "-o", str(ours_fast)])
    enzyme.build(tools.enzyme, tools.llvm, source, theirs_fast, enzyme.FAST_FLAGS)
    compile_seconds = (
        seconds_of(lambda: execute([tools.qopt, "build", str(source), "-o", str(ours)])),
        seconds_of(lambda: enzyme.build(tools.enzyme, tools.llvm, source, theirs, [])),
    )
    comparisons = []
    for size in SIZES:
        a, a_fast, b = run(ours, size), run(ours_fast, size), run(theirs, size)
        b_fast = run(theirs_fast, size, environment=enzyme.FAST_ENVIRONMENT)
        two = run(ours, size, cores=2) if size == "large" and len(os.sched_getaffinity(0)) > 1 else None
        enzyme_is_right = all(math.isclose(one.checksum, a.checksum, rel_tol=1e-6) for one in (b, b_fast))
        expected, tolerance = (b.checksum, 1e-6) if enzyme_is_right or a.difference is None else (a.difference, 1e-5)
        for one in filter(None, (a, a_fast, two)):
            if not math.isclose(one.checksum, expected, rel_tol=tolerance):
                raise SystemExit(f"{source.name} {size}: checksum {one.checksum}, but it should be {expected}")
        pairs = (a, faster(a, a_fast)), (b, faster(b, b_fast))
        comparisons.append(Comparison(source.stem, size, *pairs, two, compile_seconds, enzyme_is_right))
    return comparisons
