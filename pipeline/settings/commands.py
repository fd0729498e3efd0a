"""The settings of each command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import Positional, UseAppendAction, arg

from fitgap.errors import FitgapError
from fitgap.settings.checks import Checked, Count, Positive, Range
from fitgap.settings.data import DataSettings, Share
from fitgap.settings.recipe import Augmentation, Recipe, Regulariser

Several = Annotated[int, Range("2 or more", lambda value: value >= 2)]
RunFolder = Annotated[Positional[Path], arg(metavar="RUN")]


@dataclass(frozen=True, kw_only=True)
class AuditSettings(DataSettings):
    """Show what is in the data: classes, splits, broken files, duplicates and leaks."""

    out: Path | None = None
    """Folder for the results. Default: a new one under runs/."""


@dataclass(frozen=True, kw_only=True)
class TrainingJob(Recipe, DataSettings):
    augment: tuple[Augmentation, ...] = ("auto-flip", "zoom")
    """Augmentations: a comma list, or none. auto-flip is flip, unless mirrors change the class."""
    out: Path | None = None
    """The job's own folder. Default: a new one under runs/. An interrupted job carries on in it."""


@dataclass(frozen=True, kw_only=True)
class TrainSettings(TrainingJob):
    """Train a classifier, measure its gap, and export it."""

    topic = "device"

    devices: Count = 1
    """GPUs of this machine that share each batch."""


@dataclass(frozen=True, kw_only=True)
class CrossValidated(TrainingJob):
    topic = "cross-validation"

    folds: Several | None = None
    """Folds of the cross-validation. Default: 5, or 3 where the budget is tight."""
    repeats: Count | None = None
    """Times that it is repeated, on new folds. Default: as the budget allows, or 2 with --folds."""
    workers: Count | None = None
    """Runs at once. Default: one for each core, up to 8, or up to 4 for each GPU."""
    ray: str | None = None
    """Send the runs to the Ray cluster at this address: HOST:PORT, or auto."""


@dataclass(frozen=True, kw_only=True)
class CompareSettings(CrossValidated):
    """Find out which regularisers help. The options of train describe the full recipe."""

    topic = ""

    reg: tuple[Regulariser, ...] = ("l2", "l1", "dropout")
    """Regularisers of the full recipe. Each gets an arm of its own."""
    epochs: Count | None = None
    """The length of each run. Default: until its training loss stops falling."""
    budget: Positive = 10
    """The work to spend, in minutes of two ordinary cores. It is counted, and not timed."""
    arms: tuple[str, ...] | None = None
    """Standard arms, or any regulariser, augmentation, model or backbone: l2,mixup,pretrained."""
    arm: UseAppendAction[tuple[str, ...]] = ()
    """An arm of your own, as options added to the baseline: "strong: --reg l2 --l2 0.05"."""
    sweep: str | None = None
    """One arm for each value of a strength: l2=0.001,0.01,0.1."""
    leave_one_out: bool = False
    """Compare the full recipe with itself less each of its parts."""
    learning_curve: tuple[Share, ...] = ()
    """Also train on these fractions of the training images: 0.25,0.5."""


@dataclass(frozen=True, kw_only=True)
class TuneSettings(CrossValidated):
    """Find the best model for the data, and fit it. What you give stays fixed."""

    topic = ""

    model: Literal["auto", "logistic", "mlp", "cnn", "fastnet", "pretrained"] = "auto"  # type: ignore[assignment]
    """The network. auto is a frozen backbone if one can be had, and otherwise fastnet."""
    augment: tuple[Augmentation, ...] = ("auto-flip", "zoom", "shift")
    folds: Several | None = None
    """Folds of the cross-validation. Default: 5, or 10 for a frozen backbone on a small set."""
    repeats: Count = 1
    """Times that each candidate's cross-validation is repeated, on new folds."""
    minutes: Positive | None = None
    """Time for the search. Default: 10, but a frozen backbone then tries nothing further."""
    trials: Count | None = None
    """Stop sooner, after this many candidates."""

    @property
    def search_seconds(self) -> float:
        """The time for a search by gradient steps."""
        return 60 * (self.minutes or 10)


@dataclass(frozen=True, kw_only=True)
class ReviewSettings(DataSettings):
    """Find the labels that are probably wrong, and make a page on which to mend them."""

    backbone: str | None = None
    """dinov2-small (default), efficientnet-b0, resnet18, a hub name or a folder."""
    out: Path | None = None
    """Folder for the results. Default: a new one under runs/."""


@dataclass(frozen=True)
class ExplainSettings(Checked):
    """Show what the regularisers did to a run's weights, or why it gave some answers."""

    run: RunFolder
    """The run's folder."""
    other: Annotated[Positional[Path | None], arg(metavar="[OTHER]")] = None
    """A second run, to compare its weights and activations."""
    data: str | None = None
    """Where the first run's data is now, if it has moved."""
    images: Annotated[tuple[Path, ...], arg(metavar="FILE...")] = ()
    """Explain the answers for these images. A number is how many to measure the weights on."""
    out: Path | None = None
    """Folder for the results. Default: a new one inside the run's."""

    @property
    def sample_size(self) -> int | None:
        """How many training images the weights are measured on, if that is what `images` says."""
        only = str(self.images[0]) if len(self.images) == 1 else ""
        return int(only) if only.isdecimal() and not Path(only).exists() else None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sample_size == 0:
            raise FitgapError("--images must be files, or a number of 1 or more.")
        if self.other and self.images and self.sample_size is None:
            raise FitgapError("--images explains one run's answers. To compare two, use versus.")


@dataclass(frozen=True)
class PredictSettings(Checked):
    """Classify images with a run's model, and score it on those that have labels."""

    run: RunFolder
    """The run's folder."""
    images: Annotated[Positional[tuple[str, ...]], arg(metavar="IMAGES...")]
    """Image files, folders or archives, or anything that --data takes."""
    image_root: Path | None = None
    """CSV: the folder that its paths start from. Default: the CSV's own."""
    corrections: Path | None = None
    """Score with the labels in this corrections.csv, and with the original ones too."""
    abstain: bool = False
    """Leave the label empty for an image that is unlike the training images."""
    min_confidence: Annotated[float, Range("from 0 to 1", lambda value: 0 <= value <= 1)] = 0
    """Leave the label empty below this probability. The run's report shows what each gives."""
    out: Path | None = None
    """A CSV file for the answers. Without it, the first few are shown."""


@dataclass(frozen=True)
class ExportSettings(Checked):
    """Write a run's model for TensorFlow, ONNX Runtime or LiteRT, and check it there."""

    run: RunFolder
    """The run's folder."""
    format: Literal["saved-model", "onnx", "litert"] = "saved-model"
    """A run that trained on TensorFlow has its SavedModel already."""
    int8: bool = False
    """Round the weights to 8 bits, for a file a quarter of the size. For onnx and litert."""
    data: str | None = None
    """Where the run's data is now, if it has moved."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.int8 and self.format == "saved-model":
            raise FitgapError("--int8 needs --format onnx or --format litert.")


@dataclass(frozen=True)
class ServeSettings(Checked):
    """Answer for images over HTTP, with a page to drop photos on."""

    run: RunFolder
    """The run's folder."""
    host: str = "127.0.0.1"
    """The address to listen on. 0.0.0.0 lets anyone on the network in, with no password."""
    port: Annotated[int, Range("from 0 to 65535", lambda value: 0 <= value < 2**16)] = 8501
    """With 0, any free port."""
    max_megabytes: Positive = 32
    """The largest request that is accepted."""
    data: str | None = None
    """Where the data of a run from before 0.3.0 is now, if it has moved."""


@dataclass(frozen=True)
class VersusSettings(Checked):
    """Find out whether a new run is better than an old one, on images that neither has seen."""

    old: Annotated[Positional[Path], arg(metavar="OLD")]
    """The earlier run's folder."""
    new: Annotated[Positional[Path], arg(metavar="NEW")]
    """The later run's folder."""
    data: str | None = None
    """Labelled images to compare them on. Default: the new run's data."""
    corrections: Path | None = None
    """Score with the labels in this corrections.csv. Default: the new run's own, on its data."""
    out: Path | None = None
    """Folder for the results. Default: a new one under runs/."""
