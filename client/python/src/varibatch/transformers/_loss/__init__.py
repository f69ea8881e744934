"""How the user's loss adds up over rows, and the scaling that keeps a step's gradient."""
