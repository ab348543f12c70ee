"""The Python package on OpenQASM text."""

import math
import unittest

import numpy as np
import qopt

HEAD = 'OPENQASM 3;\ninclude "stdgates.inc";\n'
BELL = HEAD + "qubit[3] q; bit[3] c; h q[0]; cx q[0], q[1]; c = measure q;"
TURNS = HEAD + "input float a; input array[float, 2] b; qubit q; ry(a * b[0] + b[1]) q;"


class OpenQasm(unittest.TestCase):
    def test_probabilities_of_text_as_people_save_it(self):
        weights = qopt.compile("\ufeff" + BELL.replace("\n", "\r\n"))()
        self.assertEqual({bits: round(weight, 12) for bits, weight in weights.items()}, {"000": 0.5, "011": 0.5})

    def test_a_seed_repeats_the_shots_and_each_call_draws_anew(self):
        sample, runs = qopt.compile(BELL, shots=10**6), []
        for _ in range(2):
            qopt.configure_simulator(seed=3)
            runs.append([sample(), sample()])
        self.assertEqual(runs[0], runs[1])
        self.assertNotEqual(*runs[0])
        self.assertEqual(sum(runs[0][0].values()), 10**6)

    def test_inputs_by_place_or_name(self):
        compiled = qopt.compile(TURNS + "bit c = measure q;")
        self.assertAlmostEqual(compiled(2, b=[0.25, 0.5])["1"], math.sin(0.5) ** 2)
        with self.assertRaisesRegex(TypeError, r"inputs are \['a', 'b'\]"):
            compiled(2, c=[0.25, 0.5])
        with self.assertRaisesRegex(ValueError, r"b has the shape \(3,\), not \(2,\)"):
            compiled(2, [1, 2, 3])

    def test_the_gradient_of_an_observable(self):
        both = qopt.compile(TURNS, observable="Z(q)").value_and_grad((0, 1))
        for _ in range(2):
            value, (by_a, by_b) = both(2.0, np.array([0.25, 0.5]))
            np.testing.assert_allclose([value, by_a, *by_b], [math.cos(1), *(-math.sin(1) * np.array([0.25, 2, 1]))])
        with self.assertRaisesRegex(qopt.CompileError, "name an observable"):
            qopt.compile(TURNS).grad()

    def test_errors_leave_the_program_usable(self):
        with self.assertRaisesRegex(qopt.CompileError, "<openqasm>:3:10: error: .*nonsense"):
            qopt.compile(HEAD + "qubit q; nonsense q;")
        with self.assertRaisesRegex(qopt.ExecutionError, "50 qubits needs"):
            qopt.compile(HEAD + "qubit[50] q; h q; bit[50] c = measure q;")()
        flip = qopt.compile(HEAD + "input int i; qubit[2] q; x q[i]; bit[2] c = measure q;")
        for _ in range(40):
            with self.assertRaisesRegex(qopt.ExecutionError, r"<openqasm>:3:\d+: error: the index is out of range"):
                flip(2)
            self.assertEqual(flip(1), {"10": 1})
