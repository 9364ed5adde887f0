"""Networks as a user might bring them."""

import torch
from torch import nn


def conv(channels=3):
    """It has batch statistics, dropout, an unused parameter and the same weights every time."""
    net = nn.Sequential(nn.Conv2d(channels, 4, 1), nn.BatchNorm2d(4), nn.Dropout(0.5))
    net.unused = nn.Parameter(torch.ones(1))
    with torch.no_grad():
        net[0].weight.copy_(torch.linspace(-1, 1, 4 * channels).view(4, channels, 1, 1))
        net[0].bias.zero_()
    return net
