"""Sending signals back, and turning them into snapshots."""
