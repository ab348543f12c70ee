"""Times one small problem through each way of using qopt, in each mode."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from measure import HERE, SIZES, Tools, execute, run, seconds_of

FOLDER = HERE / "interfaces"
# Each with its number of forward directions.
MODES = {"reverse": 0, "forward": 1, "batched": 4}
PIPELINE = "lower-markers,qopt-structure,qopt-prepare-loops,autodiff,symbol-dce,canonicalize,cse,qopt-tune-loops"


@dataclass
class Row:
    interface: str
    mode: str
    compile_seconds: float
    run_seconds: list[float]


def built(tools: Tools, *arguments: str) -> float:
    return seconds_of(lambda: execute([tools.qopt, "build", *arguments, "-o", str(tools.scratch / "a")]))


def times(tools: Tools, *arguments: str) -> list[float]:
    return [run(tools.scratch / "a", size, *arguments).seconds for size in SIZES]


def in_memory(tools: Tools, *commands: list[str]) -> tuple[float, list[float]]:
    outputs = [execute([tools.qopt, "run", *command, "--time", "--repeat", "5"]) for command in commands]
    reports = [json.loads(output[output.rindex('{"compile_s"') :].splitlines()[0]) for output in outputs]
    return reports[0]["compile_s"], [one["run_s"] for one in reports]


def through_pipeline(tools: Tools, width: int) -> float:
    source, module = tools.scratch / "path.c", str(tools.scratch / "path.mlir")
    source.write_text(f'#define MODE {width}\n#include "{FOLDER / "path.c"}"\n')
    command = [tools.qopt, str(source), f"--pass-pipeline=builtin.module({PIPELINE},lower-tape)", "-o", module]
    return seconds_of(lambda: execute(command)) + built(tools, module)


def integral(mode: str, points: int) -> list[str]:
    entry = ["--entry", "integral", "--grad", "0"] if mode == "reverse" else ["--entry", mode]
    arguments = [0.5, 1, 2, 3, 4, points] if mode == "batched" else [0.5, points]
    return [str(FOLDER / "quadrature.mlir"), *entry, "--args", json.dumps(arguments)]


def circuit(tools: Tools, qubits: int) -> list[str]:
    path = tools.scratch / f"ring{qubits}.qasm"
    layer = f"rx(0.3) q; for int i in [1:{qubits - 1}] {{ cx q[i - 1], q[i]; }}"
    header = f'OPENQASM 3; include "stdgates.inc"; qubit[{qubits}] q; bit c;'
    path.write_text(f"{header} for int l in [1:10] {{ {layer} }} c = measure q[{qubits - 1}];")
    return [str(path), "--probabilities"]


def rows(tools: Tools) -> Iterator[Row]:
    for language, name in (("C", "path.c"), ("C++", "path.cpp")):
        for mode, width in MODES.items():
            yield Row(f"`build`, {language}", mode, built(tools, str(FOLDER / name), f"-DMODE={width}"), times(tools))
    seconds = built(tools, str(FOLDER / "path.rs"))
    for mode, width in MODES.items():
        yield Row("`build`, Rust, all modes in one program", mode, seconds, times(tools, str(width)))
    for mode, width in MODES.items():
        yield Row("`--pass-pipeline`, C, then `build`", mode, through_pipeline(tools, width), times(tools))
    for mode in MODES:
        yield Row("`run`, MLIR", mode, *in_memory(tools, integral(mode, 5_000), integral(mode, 500_000)))
    yield Row("`run`, OpenQASM, 10 and 20 qubits", "", *in_memory(tools, circuit(tools, 10), circuit(tools, 20)))
