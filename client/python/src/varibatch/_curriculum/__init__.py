"""Chooses prompts for reinforcement learning by their rewards."""
