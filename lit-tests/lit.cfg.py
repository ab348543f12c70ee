"""Runs the tests with $QOPT, or else the release build, as `qopt`. LLVM's tools are on the path."""

import os
import subprocess
from pathlib import Path

import lit.formats

config = globals()["config"]
root = Path(__file__).resolve().parent.parent
qopt = Path(os.environ.get("QOPT", root / "target/release/qopt")).resolve()
llvm = os.environ.get("MLIR_SYS_220_PREFIX", "/usr/lib/llvm-22")

config.name = "qopt"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".mlir", ".ll", ".c", ".cpp", ".cu", ".rs", ".qasm", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(root / "lit-tests")
config.test_exec_root = str(root / "target/lit")
config.substitutions += [("%qopt", str(qopt)), ("%root", str(root))]
config.environment["PATH"] = os.pathsep.join([str(qopt.parent), f"{llvm}/bin", os.environ["PATH"]])
for name, value in os.environ.items():
    if name in ("HOME", "QOPT_LIBCLC") or name.startswith(("CARGO", "RUST", "MLIR_SYS", "TABLEGEN", "LIBCLANG")):
        config.environment[name] = value

# Programs for a GPU run on a stand-in for its driver, or with `--param gpu` on the machine's own.
if "gpu" in globals()["lit_config"].params:
    config.available_features.add("nvidia")
    config.substitutions.append(("%on-gpu", "timeout 60"))
    config.environment |= {
        name: os.environ[name] for name in ("CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH") if name in os.environ
    }
else:
    config.substitutions.append(("%on-gpu", f"python3 -B {root}/lit-tests/cuda/Inputs/gpu/run.py"))

# `make test` builds these beside qopt.
config.substitutions += [("%build", str(qopt.parent)), ("%llvm", llvm)]
if (qopt.parent / "libsoftplus_plugin.so").exists():
    config.available_features.add("examples")
if (root / "target/site/qopt").exists():
    config.available_features.add("package")
    config.environment["PYTHONPATH"] = str(root / "target/site")
if (root / "target/catalyst/installed").exists():
    config.available_features.add("catalyst")
for package in ["jax", "nvidia", "qirrunner", "qiskit"]:
    probe = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec('{package}'))"
    if subprocess.run(["python3", "-c", probe], check=False).returncode == 0:
        config.available_features.add(package)
# Most of the programs for a GPU call the mathematics of libclc, which conda-forge lacks.
if not Path(os.environ.get("QOPT_LIBCLC", "/usr/lib/clc/nvptx64--.bc")).exists():
    config.available_features.discard("nvidia")
