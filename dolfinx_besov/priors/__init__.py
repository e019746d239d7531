"""The Besov prior, its one-dimensional laws, and the links."""
