"""Equations with a time derivative: by superposition if they are linear, or else by steps."""
