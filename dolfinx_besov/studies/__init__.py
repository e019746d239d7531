"""Rate studies: how fast the variational posterior closes in on a known field."""
