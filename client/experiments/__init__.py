"""The source texts' experiments, and the data that they share with the demo."""
