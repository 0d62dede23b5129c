"""Muon against a singular value decomposition for matrices, and against torch's Adam for the rest."""

import numpy as np
import pytest
import torch

from monai_nodule.bundle.muon import Muon, orthogonalise


def by_svd(matrix):
    """The iteration keeps the singular vectors, and puts each singular value through Jordan's quintic five times."""
    u, s, vt = np.linalg.svd(matrix, full_matrices=False)
    s = s / np.linalg.norm(s)
    for _ in range(5):
        s = 3.4445 * s - 4.7750 * s**3 + 2.0315 * s**5
    return u * s @ vt


def take_steps(optimizer, parameter, gradients):
    for gradient in gradients:
        parameter.grad = torch.empty_like(parameter).copy_(torch.tensor(gradient))
        optimizer.step()
    return parameter.detach().numpy()


@pytest.mark.parametrize("shape", [(8, 20), (20, 8)])
def test_orthogonalising_brings_every_singular_value_close_to_one(shape):
    matrix = np.random.default_rng(0).normal(size=shape) * np.geomspace(1, 30, shape[1])
    result = orthogonalise(torch.tensor(matrix)).numpy()
    assert result == pytest.approx(by_svd(matrix), abs=1e-6)
    assert np.linalg.svd(result, compute_uv=False) == pytest.approx(np.ones(8), abs=0.35)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last_3d])
def test_a_kernel_takes_orthogonalised_nesterov_steps_with_decoupled_decay(layout):
    expected, *gradients = np.random.default_rng(0).normal(size=(4, 8, 2, 3, 3, 3))
    parameter = torch.tensor(expected).to(memory_format=layout).requires_grad_()
    velocity = 0
    for gradient in gradients:
        velocity = 0.8 * velocity + gradient
        direction = by_svd((gradient + 0.8 * velocity).reshape(8, 54)).reshape(gradient.shape)
        expected = (1 - 0.1 * 0.5) * expected - 0.1 * 0.2 * np.sqrt(54) * direction
    optimizer = Muon([parameter], lr=0.1, weight_decay=0.5, momentum=0.8)
    assert take_steps(optimizer, parameter, gradients) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("shape", [(12,), (7, 30), (30, 7)])
def test_biases_and_narrow_matrices_take_adams_steps_without_decay(shape):
    start, *gradients = np.random.default_rng(0).normal(size=(6, *shape))
    ours, stock = (torch.tensor(start, requires_grad=True) for _ in range(2))
    expected = take_steps(torch.optim.Adam([stock], lr=0.1, betas=(0.9, 0.99)), stock, gradients)
    assert take_steps(Muon([ours], lr=0.1, weight_decay=0.5), ours, gradients) == pytest.approx(expected)


def test_a_parameter_without_a_gradient_stays_as_it_is():
    frozen = torch.ones(8, 8, requires_grad=True)
    Muon([frozen]).step()
    assert frozen.eq(1).all()


def test_a_closure_gives_the_gradient_and_the_loss():
    weight = torch.nn.Parameter(torch.ones(3))

    def closure():
        (loss := weight.sum()).backward()
        return loss

    assert Muon([weight], lr=0.1).step(closure).item() == 3
    assert weight.tolist() == pytest.approx([0.9] * 3)
