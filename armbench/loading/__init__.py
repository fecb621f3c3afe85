"""From a MODEL argument to a model, with its inputs and preprocessing."""
