"""Has a Curriculum choose the prompts of TRL's GRPOTrainer and RLOOTrainer."""
