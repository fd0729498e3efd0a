"""A linear head on a pretrained backbone, which is frozen or fine-tuned."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fitgap.models import hub
from fitgap.models.architecture import Architecture, Defaults, ModelError, Options, Problem
from fitgap.models.values import Shape, Tensor, Weights

if TYPE_CHECKING:
    from fitgap.models.wiring import Wiring

_SIDE = 224


@dataclass(frozen=True)
class Backbone:
    """A model on the Hugging Face hub, or in a folder. Its features are counted once it loads."""

    name: str
    feature_count: int | None = None


@dataclass(frozen=True, kw_only=True)
class Pretrained(Architecture):
    """The backbone is frozen, so the head trains on its cached features."""

    name = "pretrained"
    defaults = Defaults(1e-3, epochs=15, steps=300, side=_SIDE)
    feature_layer = "features"
    larger = ("--fine-tune",)

    backbone: Backbone

    @classmethod
    def check(cls, options: Options) -> None:
        if options.widths or options.activation != "relu":
            raise ModelError("pretrained has a linear head, so no --widths and no --activation.")
        if cls.cached_backbone(options) and "cutmix" in options.augment:
            raise ModelError("cutmix needs --fine-tune: cached features have no pixels to paste.")

    @classmethod
    def cached_backbone(cls, options: Options) -> str | None:
        return hub.full_name(options.backbone)

    @classmethod
    def plan(cls, options: Options, problem: Problem) -> Self:
        backbone = Backbone(hub.full_name(options.backbone))
        return cls(problem.image_shape, problem.class_count, backbone=backbone)

    @property
    def kernel_shapes(self) -> dict[str, Shape]:
        return {"output": (self.backbone.feature_count or 1, self.logit_count)}

    @property
    def working_pixels(self) -> int:
        return max(math.prod(self.image_shape), _SIDE**2)

    def describe(self) -> str:
        return f"a linear head on top of {self.backbone.name}, frozen"

    def connect(self, inputs: Tensor, wiring: "Wiring") -> Tensor:
        """Unless it is stock, the network is only the head, and takes `[n, 1, 1, features]`."""
        return self._head(self._features(inputs, wiring) if wiring.stock else inputs, wiring)

    def starting_weights(self, initializer: str | None, seed: int, images: np.ndarray) -> Weights:
        # A random head would distort the backbone.
        return super().starting_weights(initializer or "zeros", seed, images)

    def owns_layer(self, layer: Any) -> bool:
        return layer.name in self.kernel_shapes

    def taps(self, layer: Any, inputs: Tensor, outputs: Tensor) -> dict[str, Tensor]:
        if layer.name == "backbone":
            return {"patches": outputs}
        return super().taps(layer, inputs, outputs)

    def as_built(self, weights: Weights) -> Self:
        return replace(
            self, backbone=Backbone(self.backbone.name, weights["output/kernel"].shape[0])
        )

    def as_explained(self, saved_network: Path) -> Architecture:
        return Pretrained(self.image_shape, self.class_count, backbone=self.backbone)

    def backbone_revisions(self) -> dict[str, str | None]:
        return {self.backbone.name: hub.revision(self.backbone.name)}

    def register_layers(self) -> None:
        with hub.pretrained_extra():
            import keras_hub  # noqa: F401

    def _features(self, images: Tensor, wiring: "Wiring") -> Tensor:
        from fitgap.models.backbones import features

        return features(self.backbone.name, images, wiring.dtype)

    def _head(self, features: Tensor, wiring: "Wiring") -> Tensor:
        return wiring.output(wiring.drop(0, wiring.flat(features)), self.logit_count)


@dataclass(frozen=True, kw_only=True)
class FineTuned(Pretrained):
    """The backbone trains too.

    Attributes:
        l2_towards: where L2 pulls its kernels, if not to their pretrained values.
    """

    defaults = Defaults(1e-3, schedule="linear", epochs=5, steps=100, side=_SIDE)
    is_heavy = True
    larger = ("a larger --backbone",)

    l2_towards: str | None = None

    @classmethod
    def cached_backbone(cls, options: Options) -> None:
        return None

    @classmethod
    def plan(cls, options: Options, problem: Problem) -> Self:
        towards = "zero" if options.l2_towards == "zero" else None
        return replace(super().plan(options, problem), l2_towards=towards)

    def describe(self) -> str:
        return f"a linear head on top of {self.backbone.name}, fine-tuned"

    def connect(self, inputs: Tensor, wiring: "Wiring") -> Tensor:
        return self._head(self._features(inputs, wiring), wiring)

    def variables(self, model: Any) -> Weights:
        tuned = model.get_layer("backbone").trainable_weights
        return super().variables(model) | {f"backbone/{n}": each for n, each in enumerate(tuned)}

    @property
    def is_anchored(self) -> bool:
        return self.l2_towards is None
