"""The samples that a model is scored or calibrated on."""
