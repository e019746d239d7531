"""The wavelet basis, and its values at points."""
