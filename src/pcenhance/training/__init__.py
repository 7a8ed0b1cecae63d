"""Training data, the training loop, and one task for each model."""
