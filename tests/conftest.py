import os
from functools import partial
from pathlib import Path

import pytest

# Set before NumPy loads: the tests run side by side, and so do the ranks that they start.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture
def brief_sampling(monkeypatch):
    """Most of a small sample's time goes on bringing R-hat from 1.1 down to 1.02."""
    from dolfinx_besov.app import case

    monkeypatch.setattr(case, "Effort", partial(case.Effort, r_hat=1.1))


@pytest.fixture(scope="session")
def reference():
    """The folder of outside reference data, which holds `cases/` and `meshes/`."""
    folder = os.environ.get("DOLFINX_BESOV_REFERENCE")
    if not folder:
        pytest.skip("DOLFINX_BESOV_REFERENCE is not set")
    return Path(folder)
