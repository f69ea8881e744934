"""The demo, and the generated data that the experiments share with it."""
