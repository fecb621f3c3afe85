"""The kernel launches that compute each kind of layer."""
