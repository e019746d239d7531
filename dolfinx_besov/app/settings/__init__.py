"""The problem file: its tables and keys, with their defaults and ranges."""
