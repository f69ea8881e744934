"""Turning arrays and tables into uploads."""
