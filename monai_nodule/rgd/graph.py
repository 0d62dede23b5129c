"""The graph over RGD's CNNs, after equations 5 to 7 of Ma et al. 2023."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch_geometric.nn import DenseGCNConv

ADJACENCIES = ("identity", "ones", "similarity", "dissimilarity")


def similarity(decisions: Tensor) -> Tensor:
    """Equation 6: the share of samples on which each two CNNs agree, from their decisions `(samples, N)`."""
    return (decisions[:, :, None] == decisions[:, None, :]).float().mean(dim=0)


def adjacency(kind: str, decisions: Tensor) -> Tensor:
    """One of `ADJACENCIES`; "dissimilarity" is equation 5, and the others are the paper's ablations."""
    alike = similarity(decisions)
    matrices = (torch.eye(len(alike), device=alike.device), torch.ones_like(alike), alike, 1 - alike)
    return matrices[ADJACENCIES.index(kind)]


class Gcn(nn.Module):
    """Equation 7, twice. Node features `(B, N, width)` and A `(N, N)` give the paper's FG, `(B, N * width)`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(DenseGCNConv(width, width, bias=False) for _ in range(2))

    def forward(self, nodes: Tensor, a: Tensor) -> Tensor:
        """Return the nodes' features after both layers, concatenated as `(B, N * width)`."""
        # The layer's own loops would set the diagonal to 1 rather than add 1 to it.
        a_tilde = a + torch.eye(len(a), device=a.device)
        for layer in self.layers:
            nodes = torch.relu(layer(nodes, a_tilde, add_loop=False))
        return nodes.flatten(1)
