"""From a click to an outline and its measurements."""
