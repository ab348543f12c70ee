#!/usr/bin/env python3
"""Times kernels and their gradients on a GPU, beside nvcc's build of each kernel: `gradients.py QOPT ARCHITECTURE`.

It prints the table of docs/cuda.md. nvcc must be on the path.
"""

import math
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def measure(command: list[str], source: Path, program: Path) -> list[float]:
    """The kernel's seconds, its checksum, and the gradient's seconds if it has one."""
    subprocess.run([*command, source, "-o", program], check=True)
    return [float(word) for word in subprocess.check_output([program], timeout=60).split()]


def main(qopt: str, architecture: str) -> None:
    print("| Workload | nvcc, ms | qopt, ms | Gradient, ms | Gradient / kernel |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for source in sorted(HERE.glob("*.cu")):
            target, program = f"-arch={architecture}", Path(folder) / source.stem
            peer, expected = measure(["nvcc", "-O3", target], source, program)
            kernel, checksum, gradient = measure([qopt, "build", target, "-DGRADIENT"], source, program)
            if not math.isclose(checksum, expected, rel_tol=1e-3):
                sys.exit(f"{source.name}: the checksum is {checksum}, not {expected}")
            times = " | ".join(f"{seconds * 1e3:.3g}" for seconds in (peer, kernel, gradient))
            print(f"| `{source.stem}` | {times} | {gradient / kernel:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
