"""Forward models in DOLFINx, with exact discrete tangents and adjoints."""
