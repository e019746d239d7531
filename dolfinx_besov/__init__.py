"""Bayesian inversion of PDE coefficients with edge-preserving Besov priors."""
