"""The source texts' experiments."""
