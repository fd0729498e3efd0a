"""Chooses the model family for some options."""

from fitgap.models.architecture import Architecture, Options
from fitgap.models.fastnet import Fastnet
from fitgap.models.own import OwnNetwork
from fitgap.models.plain import CNN, MLP, Logistic
from fitgap.models.pretrained import FineTuned, Pretrained

_MODELS: tuple[type[Architecture], ...] = (Logistic, MLP, CNN, Fastnet, Pretrained)


def family_of(options: Options) -> type[Architecture]:
    """Return the family that `--network`, `--fine-tune` or `--model` names."""
    if options.network:
        return OwnNetwork
    if options.fine_tune:
        return FineTuned
    return next(family for family in _MODELS if family.name == options.model)
