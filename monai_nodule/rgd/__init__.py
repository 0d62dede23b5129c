"""RGD (Ma et al. 2023): radiomics, 3D CNNs and a graph network."""
