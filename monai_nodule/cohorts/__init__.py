"""Cohort tables, their labels, folds and training cubes."""
