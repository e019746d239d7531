"""A run as a batch job: its folder, checkpoints, signals and log."""
