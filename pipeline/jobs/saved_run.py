"""Opens a finished run's folder."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fitgap.data import corrections
from fitgap.data.audit import Audit
from fitgap.data.collection import Collection, load_collection
from fitgap.data.decoding import Framing
from fitgap.data.provenance import Provenance
from fitgap.data.saved_splits import read_splits
from fitgap.data.seen import load_seen
from fitgap.data.source import PixelRange
from fitgap.data.sources import is_tree
from fitgap.data.sources.array_values import is_usual
from fitgap.data.splits import Splits
from fitgap.errors import FitgapError, reported
from fitgap.files import read_json
from fitgap.framework import quiet_imports
from fitgap.jobs.saved_settings import read_settings
from fitgap.models.architecture import Architecture, ModelError
from fitgap.models.families import family_of
from fitgap.settings import TrainSettings
from fitgap.training.result import Result, read_result


@dataclass(frozen=True)
class SavedRun:
    """A finished run: its folder, its options, and the fields of its result.json."""

    folder: Path
    settings: TrainSettings
    result: Result[Architecture]

    def __repr__(self) -> str:
        return f"Run in {self.folder}\n{self.result!r}"

    @classmethod
    def open(cls, path: Path) -> "SavedRun":
        """Read a run's folder, or say why it is not one."""
        folder = Path(path).expanduser()
        needed = ("result.json", "model.keras", "settings.json")
        if not all((folder / name).is_file() for name in needed):
            raise FitgapError(f"{folder} is not a finished run: it needs {', '.join(needed)}.")
        settings = read_settings(folder / "settings.json", TrainSettings)
        return cls(folder, settings, read_result(folder, settings))

    @property
    def framing(self) -> Framing:
        """How an image becomes the input of its model."""
        settings, result = self.settings, self.result
        deep_range = result.levels.deep_range or settings.pixel_range
        if result.pixel_range and not is_usual(result.pixel_range):  # files are read as arrays were
            deep_range = result.pixel_range
        return Framing(result.architecture.image_shape, deep_range, settings.max_crop)

    @property
    def array_range(self) -> PixelRange | None:
        """Black and white for arrays that are not uint8, as far as its training shows them."""
        levels = self.result.levels
        return (
            self.result.pixel_range or levels.deep_range or ((0, 255) if levels.gain > 1 else None)
        )

    @property
    def provenance(self) -> Provenance:
        return read_json(self.folder / "provenance.json", Provenance)

    def settings_for(self, data: str | None = None) -> TrainSettings:
        """Return the settings that read its data, or some other, at the size of its model."""
        size = "{}x{}".format(*self.result.architecture.image_shape)
        return replace(self.settings, data=data or self.settings.data, size=size)

    @property
    def seen_files(self) -> set[str]:
        """The digests of the images that it trained on or watched."""
        return {digest for digest, _, role in self.provenance.images.values() if role != "test"}

    @property
    def seen_images(self) -> dict[str, str]:
        """The split, "train" or "dev", of each image that it learnt from, by either digest."""
        if not (self.folder / "provenance.json").exists():
            return {}
        images = self.provenance.images.values()
        files = {digest: role for digest, _, role in images if role != "test"}
        return files | load_seen(self.folder)

    @reported(ModelError)
    def load_model(self) -> Any:
        """Return the Keras model, which turns uint8 images into probabilities."""
        path = self.folder / "model.keras"
        with quiet_imports():
            import keras

            self.result.architecture.register_layers()
        try:
            return keras.saving.load_model(path, compile=False)
        except (ValueError, OSError) as error:
            raise FitgapError(f"{path} is damaged.") from error
        except TypeError as error:
            raise FitgapError(
                f"{path} has custom layers. Register them, and use fitgap from Python."
            ) from error

    def load_data(self, moved_to: str | None = None) -> tuple[Collection, Splits]:
        """Return the very images that it trained on and watched. The test set stays sealed."""
        settings = replace(self.settings, data=moved_to or self.settings.data)
        if settings.corrections:  # the user's own file may have grown since
            settings = replace(settings, corrections=self.folder / corrections.FILE)
        try:
            return self._find_images(settings)
        except FitgapError:
            if is_tree(settings.data):
                # An earlier release may have read it otherwise, or a table may have been added.
                labels = str(self.folder.resolve() / "splits.csv")
                as_saved = replace(
                    settings,
                    labels_from=labels,
                    corrections=None,
                    path_column=None,
                    label_column=None,
                    split_column=None,
                    group_column=None,
                )
                with suppress(FitgapError):
                    return self._find_images(as_saved)
            raise

    def _find_images(self, settings: TrainSettings) -> tuple[Collection, Splits]:
        collection = load_collection(settings, family_of(settings).defaults.side)
        saved = read_splits(self.folder / "splits.csv")
        roles = np.array([saved.get(path, "") for path in collection.paths])
        splits = Splits(np.flatnonzero(roles == "train"), np.flatnonzero(roles == "dev"))
        expected = read_json(self.folder / "audit.json", Audit).fingerprint
        if (
            collection.fingerprint(splits.unsealed) != expected
            or collection.classes != self.result.classes
        ):
            raise FitgapError(
                f"{collection.name} no longer holds the images and labels that {self.folder} "
                "trained on. Give the original with --data."
            )
        return collection, splits
