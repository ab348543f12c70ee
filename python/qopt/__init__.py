"""Compiles and differentiates JAX functions, PennyLane programs and OpenQASM, for calls on NumPy arrays."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

try:
    from . import _native
except ImportError as error:
    raise ImportError(
        f"{error}. qopt needs the libraries of LLVM and MLIR 22, which Debian has as the package libmlir-22."
    ) from error

from ._native import CompileError, ExecutionError
from ._openqasm import OpenQasm
from ._source import Source
from ._traced import traced

__all__ = ["CompileError", "Compiled", "ExecutionError", "compile", "configure_simulator"]


class Compiled:
    """A program as native code for this machine, from `compile`.

    A function is compiled on its first call with each structure, shape and type of arguments.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._call = source.value()

    def __call__(self, *arguments: Any, **inputs: Any) -> Any:
        """Dense arrays of the right type are read in place. Only OpenQASM's inputs may be given by name."""
        return self._call(*arguments, **inputs)

    def value_and_grad(
        self, argnums: int | Sequence[int] = 0, *, ignore_rules: bool = False
    ) -> Callable[..., tuple[Any, Any]]:
        """A function that gives the value, which must be one real number, and the gradient by these arguments.

        With `ignore_rules`, JAX's `stop_gradient`, `custom_jvp` and `custom_vjp` count as what they compute.
        """
        if not isinstance(argnums, int):
            return self._source.value_and_grad(tuple(argnums), ignore_rules)
        both = self._source.value_and_grad((argnums,), ignore_rules)

        def with_one_gradient(*arguments: Any, **inputs: Any) -> tuple[Any, Any]:
            value, (gradient,) = both(*arguments, **inputs)
            return value, gradient

        return with_one_gradient

    def grad(self, argnums: int | Sequence[int] = 0, *, ignore_rules: bool = False) -> Callable[..., Any]:
        """As `value_and_grad`, without the value."""
        both = self.value_and_grad(argnums, ignore_rules=ignore_rules)
        return lambda *arguments, **inputs: both(*arguments, **inputs)[1]


def compile(program: Callable[..., Any] | str, *, observable: str | None = None, shots: int | None = None) -> Compiled:
    """Compiles a function that JAX can trace, with or without `jax.jit`, a `qjit` function, or OpenQASM text.

    OpenQASM gives the probability of each bit string, or with `shots` its count. With an `observable`, such as
    `"0.5 * Z(q[0]) * Z(q[1])"`, it gives that one's mean, which has a gradient.
    """
    if isinstance(program, str):
        return Compiled(OpenQasm(program, observable, shots))
    if not callable(program):
        raise TypeError(f"expected a function or OpenQASM text, found a {type(program).__name__}")
    if observable is not None or shots is not None:
        raise TypeError("`observable` and `shots` are for OpenQASM text")
    return Compiled(traced(program))


def configure_simulator(*, seed: int | None = None, precision: Literal["f64", "f32"] = "f64") -> None:
    """Applies to all circuits from now on. With a seed, the same calls in the same order draw the same shots."""
    if precision not in ("f64", "f32"):
        raise ValueError(f"the precision is 'f64' or 'f32', not {precision!r}")
    _native.configure(seed, precision == "f32")
