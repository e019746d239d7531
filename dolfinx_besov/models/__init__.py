"""The finite-element stage: from a coefficient on the mesh to the readings that it predicts."""
