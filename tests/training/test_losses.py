"""Each whole loss on a batch that is small enough to work out with a pocket calculator."""

from math import log, nan

import pytest
import torch

from monai_nodule.mcn.loss import McnLoss
from monai_nodule.outline.loss import OutlineLoss, known_cross_entropy
from monai_nodule.rgd.loss import RgdLoss
from monai_nodule.sampling.consistency import inconsistency


def logits(probabilities):
    return torch.logit(torch.tensor(probabilities))


def test_the_consistency_loss_compares_each_row_with_its_neighbour_only():
    scores = torch.tensor([[1.0, 0.0], [3.0, 0.0], [10.0, 5.0], [10.0, 4.0]])
    assert inconsistency(scores).item() == (2**2 + 0 + 0 + 1**2) / 4


def test_an_unknown_target_adds_neither_loss_nor_gradient():
    predicted = logits([0.8, 0.3, 0.6]).requires_grad_()
    loss = known_cross_entropy(predicted, torch.tensor([1, nan, 0.25]))
    loss.backward()
    assert loss.item() == pytest.approx(-(log(0.8) + 0.25 * log(0.6) + 0.75 * log(0.4)) / 2)
    assert predicted.grad.tolist() == pytest.approx([(0.8 - 1) / 2, 0, (0.6 - 0.25) / 2])
    assert known_cross_entropy(predicted, torch.full((3,), nan)).item() == 0


@pytest.mark.parametrize("consistency", [0, 3])
def test_the_outline_loss(consistency):
    # Two views of a nodule that fills one of two voxels, and a miss, which has only a presence.
    outputs = logits([[[0.8, 0.4]], [[0.5, 0.1]]]), logits([[0.9], [0.6], [0.2]]), logits([[0.8, 0.5], [0.5, 0.5]])
    targets = torch.tensor([[[1.0, 0]]] * 2), torch.tensor([[1.0], [1], [0]]), torch.tensor([[1, nan]] * 2)
    dice = (2 * 0.8 / (0.64 + 0.16 + 1 + 1) + 2 * 0.5 / (0.25 + 0.01 + 1 + 1)) / 2
    voxels = (log(1 - log(0.8 * 0.6) / 51) + log(1 - log(0.5 * 0.9) / 51)) / 2
    presence, attributes = -log(0.9 * 0.6 * 0.8) / 3, -log(0.8 * 0.5) / 2
    apart = log(4) ** 2 / 2 + 4 * log(11.2 / 10.6) ** 2
    expected = 1 - dice + 0.25 * voxels + 0.7 * presence + 0.2 * attributes + consistency * apart
    loss = OutlineLoss(presence_weight=0.7, trait_weight=0.2, consistency=consistency)
    assert loss(outputs, targets).item() == pytest.approx(expected)


@pytest.mark.parametrize("consistency", [0, 3])
def test_rgds_loss(consistency):
    # Two rows and two CNNs. The ensemble's output is not trained on.
    outputs = torch.full((2, 1), nan), logits([[0.8, 0.5], [0.2, 0.5]]), logits([[[0.9], [0.6]], [[0.3], [0.3]]])
    targets = torch.tensor([1, 0.25]), torch.tensor([[1], [nan]])

    def focal(p, y):
        return -y * 0.4 * (1 - p) ** 3 * log(p) - (1 - y) * 0.6 * p**3 * log(1 - p)

    cnns = (focal(0.8, 1) + focal(0.5, 1) + focal(0.2, 0.25) + focal(0.5, 0.25)) / 4
    expected = cnns + 0.2 * -log(0.9 * 0.6) / 2 + consistency * log(16) ** 2 / 2
    loss = RgdLoss(alpha=0.4, gamma=3, attribute_weight=0.2, consistency=consistency)
    assert loss(outputs, targets).item() == pytest.approx(expected)


@pytest.mark.parametrize("consistency", [0, 3])
def test_3d_mcns_loss(consistency):
    # The lengths of the benign and the malignant capsule, for two rows at two scales.
    lengths = torch.tensor([[[0.5, 0.7], [0.1, 0.9]], [[0.5, 0.3], [0.9, 0.2]]])
    outputs = logits([[0.75], [0.4]]), lengths[..., None] * torch.tensor([0.6, 0.8])
    fusion = -(2 * log(0.75) + 0.5 * log(0.6)) / 2
    first_scale = (0.5 * 0.4**2 + 0.2**2 + 0.4**2 + 0.5 * 0.2**2) / 2
    second_scale = 0.5 * 0.1**2 / 2
    expected = fusion + first_scale + second_scale + consistency * (0 + 0.4**2 + 0.8**2 + 0.7**2) / 4
    loss = McnLoss(alpha=2, beta=0.5, consistency=consistency)
    assert loss(outputs, torch.tensor([1.0, 0])).item() == pytest.approx(expected)
