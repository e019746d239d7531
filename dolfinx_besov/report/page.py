"""The report, as one self-contained page."""

import xarray as xr


def render_report(tree: xr.DataTree) -> str:
    return ""
