"""The Python package on JAX functions, against JAX itself."""

import tracemalloc
import unittest
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import qopt

jax.config.update("jax_enable_x64", True)
RANDOM = np.random.default_rng(1)


def loss(parameters, x, unused):
    return jnp.sum(jnp.tanh(x @ parameters["weights"] + parameters["bias"]) ** 2)


def halvings(x):
    return jax.lax.while_loop(lambda y: y > 1, lambda y: jax.nn.relu(y) / 2, x)


class Jax(unittest.TestCase):
    def assert_same(self, found, expected):
        self.assertEqual(jax.tree.structure(found), jax.tree.structure(expected))
        for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected)):
            self.assertIsInstance(ours, np.ndarray)
            self.assertEqual((ours.shape, ours.dtype), (theirs.shape, theirs.dtype))
            np.testing.assert_allclose(ours.astype(complex), np.asarray(theirs).astype(complex), rtol=1e-12)

    def test_trees_of_arguments_and_their_gradients(self):
        compiled = qopt.compile(jax.jit(loss))
        parameters = {"weights": RANDOM.normal(size=(3, 4)), "bias": RANDOM.normal(size=4)}
        for rows in [5, 2]:
            arguments = parameters, RANDOM.normal(size=(rows, 3)), 7
            self.assert_same(compiled(*arguments), loss(*arguments))
        self.assert_same(compiled.grad()(*arguments), jax.grad(loss)(*arguments))
        self.assert_same(compiled.value_and_grad((1, 0))(*arguments), jax.value_and_grad(loss, (1, 0))(*arguments))

    def test_every_kind_of_element(self):
        def mix(*arrays):
            return {"twice": [array + array for array in arrays], "same": arrays[0]}

        types = [bool, np.int8, np.uint64, np.float16, jnp.bfloat16, np.float32, np.complex128]
        arrays = [np.arange(3).astype(dtype) for dtype in types] + [np.zeros((0, 2)), np.float32(2), jnp.ones(2)]
        self.assert_same(qopt.compile(mix)(*arrays), jax.jit(mix)(*arrays))

    def test_any_layout(self):
        compiled, square = qopt.compile(lambda x: x[0] - x[:, 1]), RANDOM.normal(size=(6, 6))
        unaligned = np.frombuffer(b"." + square.tobytes(), offset=1).reshape(6, 6)
        for x in [square.T, square[::-1], np.broadcast_to(square[0], (6, 6)), unaligned]:
            self.assert_same(compiled(x), x[0] - x[:, 1])

    def test_arguments_are_neither_copied_nor_changed(self):
        compiled, x = qopt.compile(lambda x: x.at[0].set(5).sum()), np.ones(1_000_000)
        compiled(x)
        tracemalloc.start()
        total, (_, peak) = compiled(x), tracemalloc.get_traced_memory()
        tracemalloc.stop()
        self.assertEqual((total, x[0]), (1_000_004, 1))
        self.assertLess(peak, 10_000)

    def test_custom_rules_are_kept(self):
        self.assertEqual(qopt.compile(lambda x: x * jax.lax.stop_gradient(x)).grad()(3.0), 3)
        with self.assertRaisesRegex(qopt.CompileError, "ignore_rules"):
            qopt.compile(halvings).grad()(5.0)
        self.assertEqual(qopt.compile(halvings).grad(ignore_rules=True)(5.0), 1 / 8)

    def test_an_empty_array_in_a_loop_of_unknown_length(self):
        def grow(x, empty):
            def step(state):
                return state[0] * 2 + state[1].sum(), jnp.sin(state[1]) * state[0]

            return jax.lax.while_loop(lambda state: state[0] < 10, step, (x, empty))[0]

        slope, nothing = qopt.compile(grow).grad((0, 1))(3.0, np.zeros((0, 3)))
        self.assertEqual((slope, nothing.shape), (4, (0, 3)))

    def test_threads_compile_and_call_at_once(self):
        compiled = qopt.compile(jnp.sum)
        with ThreadPoolExecutor(3) as pool:
            sums = list(pool.map(lambda turn: compiled(np.ones(2 + turn % 3)), range(300)))
        self.assertEqual(sums, [2, 3, 4] * 100)

    def test_errors_are_exceptions(self):
        with self.assertRaisesRegex(qopt.CompileError, r"test_jax.py:\d+:\d+: error: .*callback"):
            qopt.compile(lambda x: jax.pure_callback(np.sin, x, x))(1.0)
        with self.assertRaisesRegex(qopt.CompileError, "one result is a real number"):
            qopt.compile(jnp.sin).grad()(np.ones(2))
        with self.assertRaisesRegex(ValueError, "argnums"):
            qopt.compile(jnp.sin).grad(1)(1.0)
        with self.assertRaisesRegex(qopt.ExecutionError, "out of memory"):
            qopt.compile(lambda x: jnp.sort(jnp.sin(jnp.arange(2.0**46) * x))[7])(1.0)
