"""Slabs through a cube, and random views of it for training."""
