"""`./dev demo`, and the generated data of the experiments."""
