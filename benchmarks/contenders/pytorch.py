"""PyTorch tuned: channels last, autocast, a fused optimiser, resident data, compiled on a GPU."""

import time
from collections.abc import Callable

import numpy as np
import torch
from contest import PRECISION, calls_a_second, epoch_rate, noise
from torch import Tensor, nn
from torch.nn import functional

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"


def flip_and_zoom(images: Tensor) -> Tensor:
    """uint8 `[n, h, w, 3]` to float `[n, 3, h, w]`."""
    count, pixels = len(images), images.permute(0, 3, 1, 2).float()
    scale = torch.empty(count, device=DEVICE).uniform_(0.7, 1.3)
    sign, zero = torch.randn(count, device=DEVICE).sign(), torch.zeros(count, device=DEVICE)
    matrices = torch.stack([scale * sign, zero, zero, zero, scale, zero], 1).view(-1, 2, 3)
    grid = functional.affine_grid(matrices, pixels.shape, align_corners=False)
    return functional.grid_sample(pixels, grid, padding_mode="reflection", align_corners=False)


def cnn(side: int, outputs: int) -> nn.Module:
    stack = []
    for inputs, filters in ((3, 32), (32, 64), (64, 128)):
        stack += [nn.Conv2d(inputs, filters, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    stack += [nn.Flatten(), nn.Linear(128 * (side // 8) ** 2, 128), nn.ReLU()]
    return nn.Sequential(*stack, nn.Linear(128, outputs)).to(
        DEVICE, memory_format=torch.channels_last
    )


def autocast() -> torch.autocast:
    is_quick = PRECISION == "auto" and (ON_GPU or torch.cpu._is_avx512_bf16_supported())
    return torch.autocast(DEVICE, torch.bfloat16, is_quick)


def to_accuracy(data: str, goal: float) -> float:
    """Train the tutorial's network until dev reaches the goal, and return its test accuracy."""
    arrays = {name: torch.from_numpy(each).to(DEVICE) for name, each in np.load(data).items()}
    x, y = arrays["x_train"], arrays["y_train"].long()
    model = cnn(x.shape[1], int(y.max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    @autocast()
    def logits(pixels: Tensor) -> Tensor:
        return model((pixels / 255).contiguous(memory_format=torch.channels_last)).float()

    @torch.no_grad()
    def accuracy(role: str) -> float:
        answers = torch.cat([*map(logits, arrays[f"x_{role}"].permute(0, 3, 1, 2).split(128))])
        return float((answers.argmax(1) == arrays[f"y_{role}"]).float().mean())

    for _ in range(100):
        for at in torch.randperm(len(x), device=DEVICE).split(32):
            optimizer.zero_grad()
            functional.cross_entropy(logits(flip_and_zoom(x[at])), y[at]).backward()
            optimizer.step()
        if accuracy("dev") >= goal:
            break
    return accuracy("test")


def train(data: str, side: int, images: int, batch: int, epochs: int) -> float:
    model = cnn(side, 1)
    return fit(model, [torch.optim.Adam(model.parameters(), fused=True)], data, batch, epochs)


def fit(
    model: nn.Module,
    optimizers: list[torch.optim.Optimizer],
    data: str,
    batch: int,
    epochs: int,
    augment: Callable[[Tensor], Tensor] = flip_and_zoom,
    compile_mode: str = "reduce-overhead",
) -> float:
    arrays, ends = np.load(data), []
    x, y = (torch.from_numpy(arrays[key]).to(DEVICE) for key in ("x_train", "y_train"))
    torch.backends.cudnn.benchmark = True

    def loss(at: Tensor) -> Tensor:
        shown = (augment(x[at]) / 255).contiguous(memory_format=torch.channels_last)
        with autocast():
            return functional.binary_cross_entropy_with_logits(model(shown)[:, 0], y[at].float())

    step = torch.compile(loss, mode=compile_mode) if ON_GPU else loss
    for _ in range(epochs):
        for at in torch.randperm(len(x), device=DEVICE).split(batch):
            model.zero_grad()
            step(at).backward()
            for optimizer in optimizers:
                optimizer.step()
        _wait()
        ends.append(time.perf_counter())
    return epoch_rate(len(x), ends)


def grid_sample(shapes: list[list[int]]) -> list[float]:
    return _rates(flip_and_zoom, shapes)


def kornia(shapes: list[list[int]]) -> list[float]:
    from kornia.augmentation import RandomAffine, RandomHorizontalFlip

    zoom = RandomAffine(0, scale=(0.7, 1.3), padding_mode="reflection", p=1)
    both = nn.Sequential(RandomHorizontalFlip(), zoom)
    return _rates(lambda images: both(images.permute(0, 3, 1, 2).float()), shapes)


def _rates(augment: Callable[[Tensor], Tensor], shapes: list[list[int]]) -> list[float]:
    batches = [torch.from_numpy(noise(*shape)).to(DEVICE) for shape in shapes]
    return [len(b) * calls_a_second(lambda b=b: (augment(b), _wait())) for b in batches]


def _wait() -> None:
    if ON_GPU:
        torch.cuda.synchronize()
