"""What every part stands on: maps, the driver, errors and the ranks."""
