"""A user's own Keras model, as a family that fitgap can train."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from fitgap.models.architecture import Architecture, Defaults, ModelError, Options, Problem
from fitgap.models.values import Shape, Tensor, Weights

if TYPE_CHECKING:
    from fitgap.models.wiring import Wiring

BYTE_RANGE = (0.0, 255.0)


@dataclass(frozen=True)
class NetworkFile:
    """What was found in a user's .keras file.

    Attributes:
        kernels: the name and shape of each trainable kernel.
        dropout_before: the Dense layers that may get dropout on their input.
        incoming_axes: for each kernel, the axes that hold one unit's incoming weights.
        pixel_range: the values that it is given for black and white.
        unfrozen: whether trainable layers below its head start from the weights in the file.
    """

    path: str
    kernels: tuple[tuple[str, Shape], ...]
    dropout_before: tuple[str, ...]
    incoming_axes: tuple[Shape, ...] = ()
    pixel_range: tuple[float, ...] = BYTE_RANGE
    unfrozen: Literal["keep", "reset"] | None = None


@dataclass(frozen=True, kw_only=True)
class OwnNetwork(Architecture):
    name, defaults = "network", Defaults(1e-3)
    is_heavy = has_filters = has_foreign_layers = True
    larger = ("a larger network",)

    own: NetworkFile

    @classmethod
    def plan(cls, options: Options, problem: Problem) -> Self:
        path = network_path(str(options.network))
        from fitgap.models.own.survey import survey

        found = survey(str(path), options.unfrozen, problem)
        return cls(problem.image_shape, problem.class_count, own=found)

    @property
    def kernel_shapes(self) -> dict[str, Shape]:
        return dict(self.own.kernels)

    @property
    def dropout_sites(self) -> list[Shape]:
        return [self.kernel_shapes[name] for name in self.own.dropout_before]

    @property
    def incoming_axes(self) -> list[Shape]:
        return [*self.own.incoming_axes] or super().incoming_axes

    @property
    def hidden_layers(self) -> list[str]:
        return []

    def describe(self) -> str:
        black, white = self.own.pixel_range
        return (
            f"{super().describe()} in its trainable layers, on pixels from {black:g} to {white:g}"
        )

    def connect(self, inputs: Tensor, wiring: "Wiring") -> Tensor:
        from fitgap.models.own import cloning, loading, pixels

        def call(layer: Any, *arriving: Any, **options: Any) -> Any:
            if layer.name in self.own.dropout_before:
                arriving = (wiring.drop(self.own.dropout_before.index(layer.name), arriving[0]),)
            return layer(*arriving, **options)

        template = loading.load_template(self.own.path, self.image_shape)
        network = cloning.clone(template, wiring, call)
        # Unless told otherwise, Keras's random layers stay on when a model is simply called.
        mode = {"training": False} if wiring.stock else {}
        return network(pixels.adapted(inputs, template, self.own.pixel_range), **mode)

    def starting_weights(self, initializer: str | None, seed: int, images: np.ndarray) -> Weights:
        """Draw from each layer's initialiser: trained weights would spoil the held-out scores."""
        from fitgap.models.own import anatomy, base, cloning, loading

        template = loading.load_template(self.own.path, self.image_shape)
        start = anatomy.trainable_leaves(cloning.seeded_clone(template, seed))
        if self.own.unfrozen == "keep":
            start |= base.base_layers(template)
        return {name: each.numpy() for name, each in anatomy.named_variables(start).items()}

    def variables(self, model: Any) -> Weights:
        from fitgap.models.own import anatomy, loading

        return anatomy.named_variables(anatomy.trainable_leaves(model.get_layer(loading.NAME)))

    def taps(self, layer: Any, inputs: Tensor, outputs: Tensor) -> dict[str, Tensor]:
        from fitgap.models.own import anatomy, loading
        from fitgap.models.taps import tapped

        if layer.name != loading.NAME:
            return super().taps(layer, inputs, outputs)
        last = next(each for each in reversed(layer.layers) if anatomy.has_kernel(each))
        body = tapped(layer, lambda each, x, _: {"embedding": x} if each is last else {})
        return body(inputs, training=False)

    def as_explained(self, saved_network: Path) -> Architecture:
        if not saved_network.exists():
            return self
        return replace(self, own=replace(self.own, path=str(saved_network)))


def network_path(given: str) -> Path:
    """Return the absolute path of the file that `--network` names."""
    if not (file := Path(given).expanduser()).is_file():
        raise ModelError(f"--network {given} does not exist.")
    return file.resolve()
