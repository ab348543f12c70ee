"""Python functions, which JAX or Catalyst traces to MLIR for each signature that they are called with."""

import copy
import os
import re
import sys
from collections.abc import Callable
from itertools import accumulate
from typing import Any

from . import _native
from ._source import ValueAndGrad, checked_argnums

# What changes a derivative, and leaves no trace in StableHLO.
RULES = re.compile(r"\b(stop_gradient|custom_jvp_call|custom_vjp_call)\b")

# Code on the arguments' leaves, and the tree that its results fill.
Specialised = tuple[_native.Program, Any]


def traced(function: Callable[..., Any]) -> "Traced":
    catalyst = sys.modules.get("catalyst")
    return Qjit(function) if catalyst and isinstance(function, catalyst.QJIT) else Traced(function)


class Traced:
    """A function that `jax.jit` takes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        # Those who only have OpenQASM need no JAX.
        import jax
        from jax.extend.source_info_util import register_exclusion

        # Diagnostics are to show the user's lines, not these.
        register_exclusion(os.path.dirname(__file__))
        self._jax, self._function = jax, function
        self._name = getattr(function, "__name__", "function")

    def lower(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[str, Any]:
        """The MLIR, which takes every leaf of the arguments, and the tree of its results."""
        lowered = self._jax.jit(lambda *all: function(*all), keep_unused=True).trace(*arguments)
        lowered = lowered.lower(lowering_platforms=("cpu",))
        return lowered.as_text(debug_info=True), lowered.out_tree

    def has_rules(self, arguments: tuple[Any, ...]) -> bool:
        return RULES.search(str(self._jax.make_jaxpr(self._function)(*arguments))) is not None

    def value(self) -> Callable[..., Any]:
        return self._cached(lambda arguments: self._compile(self._function, arguments))

    def value_and_grad(self, argnums: tuple[int, ...], ignore_rules: bool) -> ValueAndGrad:
        def specialise(arguments: tuple[Any, ...]) -> Specialised:
            wanted = checked_argnums(argnums, len(arguments))
            if not ignore_rules and self.has_rules(arguments):
                return self._gradient_by_jax(arguments, wanted)
            return self._gradient(arguments, wanted)

        return self._cached(specialise)

    def _compile(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Specialised:
        text, tree = self.lower(function, arguments)
        return _native.compile_mlir(text, self._name, []), tree

    def _gradient(self, arguments: tuple[Any, ...], wanted: list[int]) -> Specialised:
        trees = self._jax.tree_util
        starts = [0, *accumulate(len(trees.tree_leaves(argument)) for argument in arguments)]
        leaves = [leaf for index in wanted for leaf in range(starts[index], starts[index + 1])]
        code = _native.compile_mlir(self.lower(self._function, arguments)[0], self._name, leaves)
        return code, trees.tree_structure((0, tuple(arguments[index] for index in wanted)))

    def _gradient_by_jax(self, arguments: tuple[Any, ...], wanted: list[int]) -> Specialised:
        try:
            return self._compile(self._jax.value_and_grad(self._function, tuple(wanted)), arguments)
        except ValueError as error:
            raise _native.CompileError(
                f"`{self._name}` uses stop_gradient or a custom derivative, which only JAX can apply, and JAX cannot "
                f"differentiate it: {error}\nIf those rules agree with what it computes, pass ignore_rules=True."
            ) from error

    def _cached(self, specialise: Callable[[tuple[Any, ...]], Specialised]) -> Callable[..., Any]:
        known: dict[Any, Specialised] = {}
        flatten = self._jax.tree_util.tree_flatten
        config: Any = self._jax.config

        def call(*arguments: Any) -> Any:
            leaves, tree = flatten(arguments)
            # A Python number has a weak type, so it differs from an array of rank 0.
            types = [(leaf.shape, leaf.dtype) if hasattr(leaf, "dtype") else type(leaf) for leaf in leaves]
            key = (tree, config.jax_enable_x64, *types)
            code, results = known.get(key) or known.setdefault(key, specialise(arguments))
            return results.unflatten(code.call(leaves))

        return call


class Qjit(Traced):
    """A function under Catalyst's `qjit`, whose own compiler is not run."""

    def lower(self, function: Any, arguments: tuple[Any, ...]) -> tuple[str, Any]:
        options = copy.deepcopy(function.compile_options)
        if options.static_argnums or options.abstracted_axes:
            raise TypeError("qopt takes no static arguments or abstracted axes; bind static values in a closure")
        options.target = "mlir"
        # A second one, so that the user's keeps its own trace.
        tracer = type(function)(function.original_function, options)
        tracer.jaxpr, tracer.out_type, tree, _ = tracer.capture(arguments)
        tracer.mlir_module = tracer.generate_ir()
        return tracer.mlir, tree

    def has_rules(self, arguments: tuple[Any, ...]) -> bool:
        """Catalyst's own `grad` works on the MLIR too."""
        return False
