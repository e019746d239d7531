"""A table as a group of a stored result."""

import json

import pandas as pd
import xarray as xr


def table_dataset(frame: pd.DataFrame) -> xr.Dataset:
    """Columns go by position, since netCDF cannot hold every title that users write."""
    variables = {}
    for number, (title, column) in enumerate(frame.items()):
        is_number = pd.api.types.is_numeric_dtype(column)
        values = (
            column.to_numpy(float) if is_number else column.fillna("").astype(str).to_numpy(object)
        )
        plain = str(title).isidentifier() and str(title).isascii() and title != "row"
        variables[title if plain else f"column {number}"] = ("row", values)
    return xr.Dataset(variables, attrs={"titles": json.dumps(list(map(str, frame.columns)))})


def stored_frame(tree: xr.DataTree, group: str) -> pd.DataFrame:
    node = tree[group]
    names = enumerate(json.loads(node.attrs["titles"]))
    return pd.DataFrame(
        {
            title: node[title if title in node.variables else f"column {i}"].values
            for i, title in names
        }
    )
