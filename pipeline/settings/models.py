"""What each `--model` does unless told otherwise."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelDefaults:
    """Attributes:
    epochs, steps: a run lasts for whichever is more.
    side: what large or mixed images are cut to.
    """

    learning_rate: float
    widths: tuple[int, ...] = ()
    optimizer: str = "adam"
    schedule: str = "constant"
    epochs: int = 30
    steps: int = 600
    side: int = 64


MODELS = {
    "logistic": ModelDefaults(1e-4),
    "mlp": ModelDefaults(3e-4, (256, 64)),
    "cnn": ModelDefaults(1e-3, (32, 64, 128, 128)),
    "fastnet": ModelDefaults(0.1, (32, 32, 64, 128, 256), "muon", "linear", steps=1000),
    "pretrained": ModelDefaults(1e-3, epochs=15, steps=300, side=224),
}
FINE_TUNING = ModelDefaults(1e-3, schedule="linear", epochs=5, steps=100, side=224)

# The first is the default.
BACKBONES = {
    "dinov2-small": "facebook/dinov2-small",
    "efficientnet-b0": "timm/efficientnet_b0.ra_in1k",
    "resnet18": "timm/resnet18.a1_in1k",
}
