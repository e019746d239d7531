"""Meshes as plain arrays, and points in them. Every rank holds the same copy."""
