"""Varibatch for the trainers of transformers and Sentence Transformers: `attach(trainer)`."""

from varibatch.transformers._attach import attach

__all__ = ["attach"]
