"""OpenQASM text, whose arguments are its `input` variables."""

from collections.abc import Callable
from typing import Any

from . import _native
from ._source import ValueAndGrad, checked_argnums


class OpenQasm:
    def __init__(self, text: str, observable: str | None, shots: int | None) -> None:
        if shots is not None and not 1 <= shots <= 2**53:
            raise ValueError(f"cannot take {shots} shots")
        self._text, self._observable, self._shots = text, observable, shots
        self._program = self._compile([])
        self._names = self._program.names

    def _compile(self, wanted: list[int]) -> _native.Program:
        return _native.compile_openqasm(self._text, self._observable, self._shots, wanted)

    def _in_order(self, arguments: tuple[Any, ...], inputs: dict[str, Any]) -> list[Any]:
        named = self._names[len(arguments) :]
        if len(arguments) > len(self._names) or inputs.keys() != set(named):
            raise TypeError(f"the program's inputs are {self._names}, and each needs one value")
        return [*arguments, *(inputs[name] for name in named)]

    def value(self) -> Callable[..., Any]:
        def mean(*arguments: Any, **inputs: Any) -> Any:
            return self._program.call(self._in_order(arguments, inputs))[0]

        def distribution(*arguments: Any, **inputs: Any) -> Any:
            weights = self._program.call(self._in_order(arguments, inputs))
            return weights if self._shots is None else {bits: int(count) for bits, count in weights.items()}

        return distribution if self._observable is None else mean

    def value_and_grad(self, argnums: tuple[int, ...], ignore_rules: bool) -> ValueAndGrad:
        program = self._compile(checked_argnums(argnums, len(self._names)))

        def call(*arguments: Any, **inputs: Any) -> tuple[Any, tuple[Any, ...]]:
            value, *gradients = program.call(self._in_order(arguments, inputs))
            return value, tuple(gradients)

        return call
