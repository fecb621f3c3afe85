"""Training from CNTK recipes, on JAX."""
