"""The sequence of stages that takes a problem to its posterior."""
