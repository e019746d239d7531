"""What may be wrong with a fit. Each finding is one function, and `verdict` lists them."""
