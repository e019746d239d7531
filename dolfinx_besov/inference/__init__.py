"""From a forward map, readings and priors to a posterior. It sees only their protocols."""
