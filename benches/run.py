#!/usr/bin/env python3
"""Times qopt beside Enzyme. With no arguments, runs everything and rewrites the figures in docs/performance.md."""

import argparse
import math
import os
import re
import statistics
import tempfile
from pathlib import Path

import enzyme
import modes
from measure import HERE, SIZES, Comparison, Tools, compare, execute

ROOT = HERE.parent
START, END = "<!-- Written by benches/run.py -->", "<!-- End of what benches/run.py writes -->"


def table(*rows: list[str]) -> str:
    rule = ["---"] + ["--:"] * (len(rows[0]) - 1)
    return "".join(f"| {' | '.join(row)} |\n" for row in (rows[0], rule, *rows[1:]))


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3g}"


def speed_table(comparisons: list[Comparison]) -> str:
    def row(small: Comparison, large: Comparison) -> list[str]:
        name = small.name if small.enzyme_is_right and large.enzyme_is_right else f"{small.name} (Enzyme is wrong)"
        cells = [name]
        for one in (small, large):
            times = (one.ours[0].primal_seconds, one.ours[0].seconds)
            cells += [*map(milliseconds, times), *(f"{one.speedup(setting):.2f}" for setting in (0, 1))]
        return cells

    def means(size: str) -> list[str]:
        right = [one for one in comparisons if one.enzyme_is_right and one.size == size]
        return ["", "", *(f"**{statistics.geometric_mean(one.speedup(i) for one in right):.2f}**" for i in (0, 1))]

    columns = ["function, ms", "gradient, ms", "default", "best"]
    heading = ["Workload", *(f"{size.title()}: {column}" for size in SIZES for column in columns)]
    rows = map(row, comparisons[::2], comparisons[1::2])
    return table(heading, *rows, ["Geometric mean", *(cell for size in SIZES for cell in means(size))])


def cost_table(comparisons: list[Comparison]) -> str:
    def row(one: Comparison) -> list[str]:
        scaling = f"{one.ours[0].seconds / one.on_two_cores.seconds:.2f}" if one.on_two_cores else ""
        memory = (f"{runs[0].megabytes:.1f}" for runs in (one.ours, one.theirs))
        return [one.name, scaling, *memory, *(f"{seconds:.2f}" for seconds in one.compile_seconds)]

    heading = ["Workload, large", "Two cores over one", "qopt, MB", "Enzyme, MB", "qopt build, s", "Enzyme build, s"]
    return table(heading, *(row(one) for one in comparisons if one.size == "large"))


def interface_table(tools: Tools) -> str:
    rows = (
        [row.interface, row.mode, f"{row.compile_seconds:.2f}", *map(milliseconds, row.run_seconds)]
        for row in modes.rows(tools)
    )
    return table(["Interface", "Mode", "Compile, s", "Small, ms", "Large, ms"], *rows)


def checkpoint_table(tools: Tools) -> str:
    """The cost of a step with its whole tape, and in a loop whose tape would take 50 GB."""
    program = tools.scratch / "a"
    execute([tools.qopt, "build", str(HERE / "long_loop.c"), "-o", str(program)])
    rows = []
    for size in SIZES:
        printed = dict(map(str.split, execute([str(program), size]).splitlines()))
        figures = (float(printed["tape_gb"]), int(printed["peak_kb"]) / 1024, float(printed["step_s"]) * 1e6)
        rows.append([f"{int(printed['steps']):,}", *(f"{figure:.3g}" for figure in figures)])
    return table(["Steps of `long_loop.c`", "Whole tape, GB", "Peak memory, MB", "Each step, µs"], *rows)


def plot(comparisons: list[Comparison]) -> str:
    """One bar for each best speed-up, on a logarithmic axis that starts at Enzyme's speed."""
    origin, octave, pitch = 290, 90, 16
    height = pitch * len(comparisons) + 30
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for power in range(-1, 5):
        x = origin + power * octave
        parts.append(f'<path d="M{x} 20V{height}" stroke="#ccc"/><text x="{x - 8}" y="14">{2.0**power:g}x</text>')
    for place, one in enumerate(comparisons):
        y, length = 24 + place * pitch, math.log2(one.speedup(1)) * octave
        parts.append(f'<text x="4" y="{y + 10}">{one.name}, {one.size}</text>')
        parts.append(f'<path d="M{origin} {y + 6}h{length:.0f}" stroke="#36c" stroke-width="11"/>')
    size = f'width="{origin + 4 * octave + 30}" height="{height}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-size="12">', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", type=Path, help="gradient workloads to time, printing only their tables")
    chosen = parser.parse_args().sources
    with tempfile.TemporaryDirectory() as scratch:
        qopt = os.environ.get("QOPT", str(ROOT / "target/release/qopt"))
        llvm = Path(os.environ.get("MLIR_SYS_220_PREFIX", "/usr/lib/llvm-22"))
        tools = Tools(qopt, llvm, enzyme.install(ROOT / "target/enzyme"), Path(scratch))
        sources = chosen or sorted((HERE / "gradients").glob("*.c*"))
        comparisons = [comparison for source in sources for comparison in compare(tools, source)]
        tables = [speed_table(comparisons), cost_table(comparisons)]
        if not chosen:
            tables += [checkpoint_table(tools), interface_table(tools)]
    print(*tables, sep="\n")
    if not chosen:
        described = Path("/proc/cpuinfo").read_text()
        processor = re.search(r"model name\s*: (.*)", described)
        vectors = " with AVX-512" if "avx512f" in described else " with AVX2" if "avx2" in described else ""
        name = processor[1] if processor else os.uname().machine
        machine = f"{name}{vectors}, {os.cpu_count()} cores; {enzyme.NAME}.\n"
        if "debug" in Path(qopt).parts:
            machine += "qopt itself was built without optimisation, which inflates only its compile times.\n"
        if os.getloadavg()[0] > 2:
            machine += "Other jobs were running, so only the small sizes are reliable.\n"
        page = ROOT / "docs/performance.md"
        before, _, rest = page.read_text().partition(START)
        figures = "\n".join([machine, "![Best speed-up over Enzyme](performance.svg)\n", *tables])
        page.write_text(f"{before}{START}\n\n{figures}\n{END}{rest.partition(END)[2]}")
        (ROOT / "docs/performance.svg").write_text(plot([one for one in comparisons if one.enzyme_is_right]))


if __name__ == "__main__":
    main()
