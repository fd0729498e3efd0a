"""The network and optimisers of cifar10-airbench (arXiv 2404.00498), restated in PyTorch.

Its own scripts need a GPU and download CIFAR-10. This one runs anywhere, on any images, and leaves
out what only affects accuracy: the starting weights, the schedule and the random crops.
"""

import torch
from contenders.pytorch import DEVICE, fit
from torch import Tensor, nn
from torch.nn import functional


class Convolution(nn.Module):
    """3x3, with its filters as the rows of a matrix, which is what PyTorch's Muon takes."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.filters = nn.Parameter(torch.randn(outputs, 9 * inputs) / (9 * inputs) ** 0.5)

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.filters.unflatten(1, (3, 3, -1)).permute(0, 3, 1, 2)
        return functional.conv2d(x, kernel, padding=1)


def mirrored(images: Tensor) -> Tensor:
    return images.permute(0, 3, 1, 2).flip(3).float()


def train(
    data: str, side: int, images: int, batch: int, epochs: int, tuning: str = "max-autotune"
) -> float:
    stack = [nn.Conv2d(3, 24, 2).requires_grad_(False), nn.GELU()]
    for inputs, width in ((24, 64), (64, 256), (256, 256)):
        stack += [Convolution(inputs, width), nn.MaxPool2d(2), nn.BatchNorm2d(width), nn.GELU()]
        stack += [Convolution(width, width), nn.BatchNorm2d(width), nn.GELU()]
    stack += [nn.MaxPool2d((side - 1) // 8), nn.Flatten(), nn.Linear(256, 1)]
    model = nn.Sequential(*stack).to(DEVICE, memory_format=torch.channels_last)
    learnt = {name: each for name, each in model.named_parameters() if each.requires_grad}
    filters = [learnt.pop(name) for name in list(learnt) if name.endswith("filters")]
    optimizers = [
        torch.optim.Muon(filters, ns_steps=3),
        torch.optim.SGD(learnt.values(), momentum=0.85, nesterov=True, fused=True),
    ]
    return fit(model, optimizers, data, batch, epochs, mirrored, tuning)
