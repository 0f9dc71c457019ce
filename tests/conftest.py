import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

# Workers already fill the cores, and waiting BLAS threads would spin against each other.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Tests and the commands that they start share compilations, but never through the user's own cache.
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="jaxprop-tests-")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = _cache.name
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ["MPLBACKEND"] = "agg"
ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def problem():
    """60 training rows of a smooth, positive function of three inputs, and 10 new rows."""
    import numpy as np

    random = np.random.default_rng(0)
    X = random.random((70, 3))
    y = 3 + np.sin(3 * X[:, 0]) + X[:, 1] ** 2 + 0.05 * random.normal(size=70)
    return X[:60], y[:60], X[60:]


@pytest.fixture(scope="session")
def python():
    """Run code in a new process, and return what it printed."""

    def run(code, timeout=200, **environment):
        variables = (
            os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])} | environment
        )
        done = subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, timeout=timeout, env=variables
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
