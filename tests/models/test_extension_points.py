"""What is declared in the settings must be carried out in the models, and the other way round."""

from dataclasses import dataclass, fields

import keras
import numpy as np

from fitgap.augment.augmenter import STAGES
from fitgap.models.families import family_of
from fitgap.models.network import TunableNetwork, values_of
from fitgap.models.plain import Logistic
from fitgap.models.regularisers import RULES
from fitgap.settings import Recipe
from fitgap.settings.checks import choices
from fitgap.settings.strengths import STRENGTHS


def declared(listed_in):
    return {name for name, each in STRENGTHS.items() if each.listed_in == listed_in}


def test_each_declared_regulariser_has_a_rule_or_is_a_layer():
    acting = {rule.name for rule in RULES} | {"dropout", "weight_average"}
    assert declared("reg") - {"l2_lambda", "l1_lambda"} == acting - {"weight_decay"}


def test_each_declared_augmentation_has_a_stage():
    assert declared("augment") <= {name for stage in STAGES for name in stage.limits}


def test_each_model_that_can_be_named_has_a_family():
    names = choices(next(field.type for field in fields(Recipe) if field.name == "model"))
    assert tuple(family_of(Recipe(model=name)).name for name in names) == names


@dataclass(frozen=True)
class Normalised(Logistic):
    def connect(self, inputs, wiring):
        return super().connect(keras.layers.BatchNormalization(name="norm")(inputs), wiring)


def test_a_new_familys_weights_are_all_reset_between_runs_though_they_are_no_kernels():
    network = TunableNetwork(Normalised((4, 4), 2), [])
    images = np.full((3, 4, 4, 3), 200, np.uint8)
    network(images, training=True)
    assert values_of(network.state)["norm/moving_mean"].all()
    network.start_afresh(None, 0, images)
    assert not values_of(network.state)["norm/moving_mean"].any()
