"""Families of one-dimensional factors, which is all that sets the methods apart.

Given a coordinate's mean m and the curvature c that the data put on it, a family's best factor
Q costs φ(m; c) = KL(Q ‖ prior) + c Var(Q) / 2. This is smooth and convex in m, even at p = 1.
"""
