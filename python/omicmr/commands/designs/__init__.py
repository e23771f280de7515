"""The designs of `simulate` and `evaluate`."""
