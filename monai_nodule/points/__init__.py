"""Reading points. Frames are converted here, once."""
