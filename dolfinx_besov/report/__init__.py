"""The report page and the figures in it."""
