"""Reading scans, and their geometry. Inside, every position is in LPS millimetres."""
