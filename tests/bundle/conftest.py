import pytest
import torch


@pytest.fixture(autouse=True)
def exact_floats_afterwards():
    """The training configs flush subnormal numbers for speed, which would otherwise outlast their test."""
    yield
    torch.set_flush_denormal(False)
