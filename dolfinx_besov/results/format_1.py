"""The migration of a result that was stored in format 1."""

import json

import numpy as np
import xarray as xr


def upgraded(tree: xr.DataTree) -> xr.DataTree:
    """The tree with what format 2 adds. Every number stays as it is.

    Raises:
        ValueError: If a block of its draws has been zeroed. That format had no checksum.
    """
    basis, summary = tree["basis"], json.loads(tree.attrs["summary"])
    means, draws = basis["mean"].values, tree["posterior/coefficients"].values
    if summary["method"] != "map" and np.any((draws == 0) != (means == 0)[:, None]):
        raise ValueError("some of its draws are zero")
    taper = float(basis.attrs["taper"])
    region = {name: basis[name].values.tolist() for name in ("lower", "upper")}
    region |= {"taper": None if np.isnan(taper) else taper, "is_ball": bool(basis.attrs["is_ball"])}
    common = {"wavelet": basis.attrs["wavelet"], "max_level": int(basis.attrs["max_level"])}
    constant = [{"unknown": "coefficient", "kind": "uniform"}] * int(basis.attrs["has_constant"])
    shifts, prior = np.unique(basis["shift"].values, axis=0, return_inverse=True)
    bases = [common | {"region": region, "shift": shift} for shift in shifts.tolist()]
    priors = [[{"unknown": "coefficient", "kind": "besov", "basis": b}, *constant] for b in bases]
    basis["prior"], basis.attrs["priors"] = xr.Variable("chain", prior), json.dumps(priors)
    tree["field"].attrs["region"] = json.dumps(region)
    history = json.loads(tree.attrs["history"])
    optimizing = ("learning", "mean-field", "correlated", "mode")
    measures = {name: "gain" if name.startswith(optimizing) else "" for name in history}
    tree.attrs["measures"] = json.dumps(measures | {"sampling": "effective draws"})
    added = {"priors": {"besov": 1.0}, "unknowns": {}, "notes": [], "outliers": 0}
    tree.attrs["summary"] = json.dumps(added | summary)
    return tree
