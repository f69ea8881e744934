"""What the model receives for each row, and what the server is told of it."""
