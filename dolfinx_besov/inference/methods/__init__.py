"""One file for each way of fitting a posterior under one prior."""
