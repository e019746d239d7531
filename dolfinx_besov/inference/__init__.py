"""Posteriors from a residual map and a coordinate-wise prior, without DOLFINx or MPI."""
