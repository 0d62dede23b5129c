"""Training with cross-validation, and the figures that come of it."""
