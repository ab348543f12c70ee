"""The Python package on Catalyst's `qjit` functions."""

import resource
import unittest
from pathlib import Path

import catalyst
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import qopt


@qml.qnode(qml.device("lightning.qubit", wires=2))
def circuit(angles):
    for angle in angles:
        qml.RX(angle, 0)
    qml.CNOT([0, 1])
    return qml.expval(qml.Z(1))


class Qjit(unittest.TestCase):
    def test_value_and_gradient_with_autograph(self):
        @catalyst.qjit(autograph=True)
        def cost(parameters):
            return parameters["scale"] * circuit(jnp.sin(parameters["angles"]))

        compiled, angles = qopt.compile(cost), np.array([0.1, 0.2, 0.3])
        parameters, turn = {"scale": 2.0, "angles": angles}, np.sin(angles).sum()
        np.testing.assert_allclose(compiled(parameters), 2 * np.cos(turn))
        gradient = compiled.grad()(parameters)
        np.testing.assert_allclose(gradient["scale"], np.cos(turn))
        np.testing.assert_allclose(gradient["angles"], -2 * np.sin(turn) * np.cos(angles))

    def test_results_whose_size_is_an_argument(self):
        @catalyst.qjit
        def last_is_one(wires):
            @qml.qnode(qml.device("lightning.qubit", wires=wires))
            def flip():
                qml.X(wires - 1)
                return qml.probs()

            return flip(), 2 * wires

        compiled = qopt.compile(last_is_one)
        for wires in [1, 3]:
            probabilities, twice = compiled(wires)
            np.testing.assert_allclose(probabilities, np.eye(2**wires)[1])
            self.assertEqual(twice, 2 * wires)

    def test_gradients_through_computed_matrices(self):
        def turn(angle, words):
            generator = qml.matrix(qml.pauli.string_to_pauli_word(words), wire_order=range(len(words)))
            return jnp.exp(0.3j * angle) * (jnp.cos(angle) * np.eye(len(generator)) + 1j * jnp.sin(angle) * generator)

        @catalyst.qjit
        @qml.qnode(qml.device("lightning.qubit", wires=3))
        def energy(x):
            for wire in range(3):
                qml.Rot(1.0, 2.0 + wire, 3.0, wire)
            qml.QubitUnitary(turn(x[0], "XY") @ turn(x[1], "ZX"), [2, 0])
            qml.ctrl(qml.QubitUnitary(turn(x[2], "Y"), 1), 0)
            qml.adjoint(qml.QubitUnitary(turn(x[3], "YZ"), [1, 2]))
            qml.U3(x[0], x[1], x[2], 0)
            entry = x[4] + 1j * x[5] ** 2
            matrix = jnp.kron(jnp.array([[x[0], entry], [entry.conj(), 1]]), np.array([[2, 1j], [-1j, 0]]))
            return qml.expval(qml.Hermitian(matrix, [1, 0]) @ qml.X(2))

        compiled, x = qopt.compile(energy), np.linspace(0.2, 1.3, 6)
        value, gradient = compiled.value_and_grad()(x)
        np.testing.assert_allclose(value, compiled(x))
        differences = [(compiled(x + step) - compiled(x - step)) / 2e-6 for step in 1e-6 * np.eye(6)]
        np.testing.assert_allclose(gradient, differences, atol=1e-7)

    def test_a_failed_assertion_is_an_exception(self):
        @catalyst.qjit
        def checked(x):
            catalyst.debug_assert(x > 0, "x must be positive")
            return circuit([x])

        compiled = qopt.compile(checked)
        with self.assertRaisesRegex(qopt.ExecutionError, "x must be positive"):
            compiled(-1.0)
        np.testing.assert_allclose(compiled(1.0), np.cos(1))

    def test_a_failed_call_frees_its_memory(self):
        @catalyst.qjit
        def checked(x):
            waves = jnp.sort(jnp.sin(jnp.arange(2.0**17) * x))
            catalyst.debug_assert(waves[0] > 0, "a wave is negative")
            return jnp.sum(waves * waves[::-1])

        def fail_and_measure(call):
            with self.assertRaises(qopt.ExecutionError):
                call(1.0)
            return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

        for call in [qopt.compile(checked), qopt.compile(checked).grad()]:
            resident = [fail_and_measure(call) for _ in range(40)]
            self.assertLess(resident[-1] - resident[9], 8 << 20)
