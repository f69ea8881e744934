"""Asking for batches, and reading them."""
