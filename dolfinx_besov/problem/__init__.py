"""Joins the chain: coefficients → θ → link → PDE → sensors → residuals."""
