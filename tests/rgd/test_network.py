import shutil
from math import log

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

from monai_nodule.bundle.export import save_weights
from monai_nodule.bundle.export_record import write_export
from monai_nodule.files import write_json
from monai_nodule.rgd.backbones import BACKBONES
from monai_nodule.rgd.backbones.layers import AttentionModule, Inception, ShuffleUnit, output_width
from monai_nodule.rgd.fusion import ensemble, ensemble_weights
from monai_nodule.rgd.graph import Gcn, adjacency
from monai_nodule.rgd.loss import focal_loss
from monai_nodule.rgd.network import Rgd
from monai_nodule.scoring.bundles import EXPORT, INFERENCE, METADATA, find_bundle

DECISIONS = torch.tensor([[1, 1, 0], [1, 1, 1], [0, 1, 1], [0, 0, 0]]).bool()
ALIKE = [[1, 0.75, 0.5], [0.75, 1, 0.75], [0.5, 0.75, 1]]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("identity", np.eye(3)), ("ones", np.ones((3, 3))), ("similarity", ALIKE), ("dissimilarity", 1 - np.array(ALIKE))],
)
def test_the_four_adjacencies(kind, expected):
    assert np.array_equal(adjacency(kind, DECISIONS), expected)


@pytest.mark.parametrize("kind", ["similarity", "dissimilarity"])
def test_the_graph_network_is_equation_7(kind):
    torch.manual_seed(0)
    gcn, a, h = Gcn(4), adjacency(kind, DECISIONS), torch.randn(2, 3, 4)
    own = gcn(h, a)
    a_tilde = a + torch.eye(3)
    d = torch.diag(a_tilde.sum(dim=1) ** -0.5)
    for layer in gcn.layers:
        h = torch.relu(d @ a_tilde @ d @ h @ layer.lin.weight.T)
    assert h.any()
    assert torch.allclose(own, h.flatten(1), atol=1e-6)


def test_focal_loss():
    logit = torch.tensor([log(4)])  # a probability of 0.8
    assert focal_loss(logit, torch.ones(1)).item() == pytest.approx(0.25 * 0.2**2 * -log(0.8))
    assert focal_loss(logit, torch.zeros(1)).item() == pytest.approx(0.75 * 0.8**2 * -log(0.2))


def test_the_ensemble_is_weighted_by_accuracy():
    assert ensemble(torch.tensor([[1.0, 0.5]]), ensemble_weights(torch.tensor([0.9, 0.6]))).item() == pytest.approx(0.8)


def count(network, kind):
    return sum(isinstance(module, kind) for module in network.modules())


@pytest.mark.parametrize(("size", "width", "compact"), [(32, 8, True), (128, 64, False)])
def test_each_backbone_has_its_namesakes_layers(size, width, compact):
    shape = (3, 8, size, size)
    with torch.device("meta"):
        built = {name: build(shape, width, compact) for name, build in BACKBONES.items()}
        widths = [output_width(network, shape) for network in built.values()]
    assert compact or widths == [4096, 4096, 512, 2048, 1024, 800, 1024]
    assert [count(built["alexnet"], kind) for kind in (nn.Conv3d, nn.Linear)] == [5, 2]
    assert [count(built["vgg13"], kind) for kind in (nn.Conv3d, nn.Linear)] == [10, 2]
    assert [len(getattr(built["resnet34"], f"layer{n}")) for n in (1, 2, 3, 4)] == [3, 4, 6, 3]
    assert count(built["attention56"], AttentionModule) == 3
    assert count(built["googlenet"], Inception) == 9
    assert count(built["shufflenet"], ShuffleUnit) == 16
    assert sum(getattr(module, "groups", 1) > 1 for module in built["mobilenet"].modules()) == 13


def test_the_two_backbones_that_do_not_ship_export_and_every_part_counts(tmp_path):
    torch.manual_seed(0)
    network = Rgd(
        backbones=["shufflenet", "mobilenet"], size=40, width=8, compact=True, features=8, grouped_lbp=True
    ).eval()
    network.fusion.connect(DECISIONS[:, :2])
    nn.init.normal_(network.fusion.from_graph.weight)
    nn.init.normal_(network.fusion.from_radiomics.weight)
    images, radiomics = torch.rand(3, 1, 8, 40, 40), torch.rand(3, 900)
    bundle = find_bundle("rgd")
    root = shutil.copytree(bundle.root, tmp_path / bundle.root.name)
    bundle.config["settings"] |= {
        "backbones": ["shufflenet", "mobilenet"],
        "patch_size": 40,
        "features": 8,
        "channels": 1,
    }
    bundle.metadata["network_data_format"]["inputs"]["image"] |= {"num_channels": 1, "spatial_shape": [8, 40, 40]}
    write_json(root / INFERENCE, bundle.config)
    write_json(root / METADATA, bundle.metadata)
    save_weights(network, root)
    write_export(root)
    session = onnxruntime.InferenceSession(root / EXPORT)
    logits = network(images, radiomics).detach()
    assert session.run(None, {"image": images.numpy(), "radiomics": radiomics.numpy()})[0] == pytest.approx(
        logits, abs=1e-4
    )
    assert not torch.allclose(network(images), logits)
    network.fusion.a.zero_()
    assert not torch.allclose(network(images, radiomics), logits)
