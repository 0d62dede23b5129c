"""3D-MCN (Afshar et al. 2020): three capsule networks and their fusion."""
