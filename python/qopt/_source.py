"""What each kind of program provides."""

from collections.abc import Callable
from typing import Any, Protocol

ValueAndGrad = Callable[..., tuple[Any, tuple[Any, ...]]]


class Source(Protocol):
    def value(self) -> Callable[..., Any]: ...

    def value_and_grad(self, argnums: tuple[int, ...], ignore_rules: bool) -> ValueAndGrad: ...


def checked_argnums(argnums: tuple[int, ...], count: int) -> list[int]:
    """Counts negative ones from the end."""
    if not argnums or not all(-count <= index < count for index in argnums):
        raise ValueError(f"argnums is {argnums}, but there are {count} arguments")
    return [index % count for index in argnums]
