"""Reaching a server: channels, security, failover and waiting."""
