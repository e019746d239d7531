"""A finished run as an xarray tree, and all that is read off it."""
