"""Times a call through qopt's Python package on programs that do next to nothing, beside `jax.jit`."""

import timeit
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import qopt

CALLS = 5000


def microseconds(function: Callable[..., Any], arguments: list[Any]) -> float:
    function(*arguments)
    return min(timeit.repeat(lambda: function(*arguments), number=CALLS, repeat=7)) / CALLS * 1e6


def main() -> None:
    x = np.ones(4, np.float32)
    tree = {"weights": [x, x, x], "biases": [x, x, x]}

    def norm(arrays: Any) -> Any:
        return sum((array * array).sum() for array in jax.tree.leaves(arrays))

    turn = qopt.compile("input float a; qubit q; U(a, 0, 0) q;", observable="Z(q)")
    rows: list[tuple[str, Callable[..., Any], Callable[..., Any] | None, list[Any]]] = [
        ("One array", qopt.compile(norm), jax.jit(norm), [x]),
        ("Its gradient", qopt.compile(norm).grad(), jax.jit(jax.grad(norm)), [x]),
        ("A tree of six arrays", qopt.compile(norm), jax.jit(norm), [tree]),
        ("Their gradient", qopt.compile(norm).grad(), jax.jit(jax.grad(norm)), [tree]),
        ("OpenQASM, one gate and its mean", turn, None, [0.5]),
    ]
    for name, ours, theirs, arguments in rows:
        peer = f"{microseconds(theirs, arguments):.1f}" if theirs else ""
        print(f"| {name} | {microseconds(ours, arguments):.1f} | {peer} |")


if __name__ == "__main__":
    main()
