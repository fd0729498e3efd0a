"""fitgap beside its peers on this machine. They need the `peers` extra.

    python benchmarks/speed.py [PART ...] [--rounds 3] [--scale 1] [--avx2] [--photos PHOTOS.zip]

Each ratio is how many times quicker fitgap is: the median of the rounds, then their range. Warm
leaves out starting and compiling. Cold is the whole process, with fitgap's report and export.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from contest import AVX2_ONLY, contest, noise, spread, turn
from loading import write_set
from planted import read_photos

SCRIPTS = Path(__file__).parent.parent / "scripts"
# Side, batch size, training images.
TRAINING = [(64, 32, 1600), (32, 32, 3200), (64, 256, 1536), (48, 50, 2000), (224, 16, 96)]
AUGMENTING = [[256, 32], [32, 64], [128, 64], [50, 100], [32, 224]]  # batch size, side
EPOCHS = 4


def training_case(scratch: Path, side: int, batch: int, images: int) -> dict[str, object]:
    """Dev is a quarter as large as train, as by default."""
    x, y = noise(images * 5 // 4, side), np.arange(images * 5 // 4) % 2
    file = scratch / f"{side}-{images}.npz"
    np.savez(file, x_train=x[:images], y_train=y[:images], x_dev=x[images:], y_dev=y[images:])
    return {"data": str(file), "side": side, "images": images, "batch": batch, "epochs": EPOCHS}


def training(options: argparse.Namespace, scratch: Path) -> None:
    contenders = {
        "train.py": "ours.train",
        "stock Keras": "stock.train",
        "tuned Keras": "tuned.train",
        "tuned PyTorch": "pytorch.train",
    }
    for side, batch, images in (TRAINING[number - 1] for number in options.cases):
        case = training_case(scratch, side, batch, options.scale * images)
        api = {"fitgap.train": "ours.train_from_python"} if (side, batch) == (64, 32) else {}
        contest(f"cnn, {side} px, batch {batch}", contenders | api, case, options.rounds)
        print(f"  {'limit':<15}{turn('ours.matrix_products', {'side': side})[0]:>9,.0f} a second")


def fastnet(options: argparse.Namespace, scratch: Path) -> None:
    batch = 64 * options.scale  # airbench's own is 1,024 or more, which suits a GPU
    case = training_case(scratch, 32, batch, 16 * batch)
    contenders = {"train.py": "ours.train_fastnet", "airbench": "airbench.train"}
    contest(f"fastnet at airbench's widths, batch {batch}", contenders, case, options.rounds)


def augmentation(options: argparse.Namespace, scratch: Path) -> None:
    contenders = {
        "fitgap": "ours.augment",
        "stock layers": "stock.augment",
        "Kornia": "pytorch.kornia",
        "grid_sample": "pytorch.grid_sample",
        "Albumentations": "opencv.albumentations",
        "a plain cast": "ours.cast",
    }
    rates = np.empty((options.rounds, len(contenders), len(AUGMENTING)))
    for at in np.ndindex(rates.shape[:2]):
        rates[at], _ = turn([*contenders.values()][at[1]], {"shapes": AUGMENTING})
    for (count, side), own in zip(AUGMENTING, rates.T, strict=True):
        print(f"\nflip and zoom, {count} x {side} px")
        for name, rounds in zip(contenders, own, strict=True):
            print(f"  {name:<15}{np.median(rounds):>9,.0f} a second, {spread(own[0] / rounds)}")


def study(options: argparse.Namespace, scratch: Path) -> None:
    """The stock loop trains one of the five folds, which are equal work."""
    ours, seconds = turn("ours.study", {"repeats": 1})
    stock, _ = turn("stock.study", {"repeats": 1, "folds": 1})
    print(f"\nthe default study, one repeat: {seconds:.0f} s, {ours / stock:.1f}x the stock loop")


def prediction(options: argparse.Namespace, scratch: Path) -> None:
    photos = read_photos(options.photos)[:300]
    for size, count in (((450, 338), 4000), ((4000, 3000), 64)):
        (folder := scratch / str(count)).mkdir()
        write_set(folder, photos, size, count)
        run = scratch / f"run-{count}"
        command("train", "--data", folder, "--epochs", 1, "--duplicates", "exact", "--out", run)
        contenders = {"predict": "ours.predict", "stock Keras": "stock.predict"}
        case = {"run": str(run), "photos": str(folder)}
        contest(f"cnn on {count:,} photos of {size}", contenders, case, options.rounds)
        print(f"  {'limit':<15}{turn('ours.prediction_limit', case)[0]:>9,.0f} a second")


def commands(options: argparse.Namespace, scratch: Path) -> None:
    run = scratch / "run"
    print()
    for title, *arguments in (
        ("--help", "train", "--help"),
        ("train.py --reg l2", "train", "--reg", "l2", "--out", run),
        ("explain.py of that", "explain", run),
        ("export.py of that", "export", run),
        ("predict.py of one photo", "predict", run, run / "figures" / "loss.png"),
        ("audit.py of the photos", "audit", "--data", options.photos, "--out", scratch / "audit"),
        ("the same, cached", "audit", "--data", options.photos, "--out", scratch / "again"),
    ):
        if arguments[0] == "export" and (run / "saved_model").exists():
            (run / "saved_model").rename(scratch / "first export")
        print(f"  {title:<28}{command(*arguments):6.1f} s", flush=True)


def command(name: str, *arguments: object) -> float:
    words, started = [sys.executable, SCRIPTS / f"{name}.py", *arguments], time.perf_counter()
    subprocess.run([*map(str, words)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


PARTS = {f.__name__: f for f in (training, fastnet, augmentation, study, prediction, commands)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=int, default=1, help="of the training sets; 16 suits a GPU")
    numbers = range(1, len(TRAINING) + 1)
    parser.add_argument(
        "--cases", type=int, nargs="+", choices=numbers, default=numbers, help="of training"
    )
    parser.add_argument("--avx2", action="store_true", help="imitate a CPU without bfloat16")
    parser.add_argument("--photos", type=Path, help="a zip of labelled photos")
    options = parser.parse_args()
    if not options.photos and {"prediction", "commands"} & set(options.parts):
        parser.error("prediction and commands need --photos")
    if options.avx2 and {"prediction", "commands"} & set(options.parts):
        parser.error("--avx2 is for the other parts")
    os.environ.update(AVX2_ONLY if options.avx2 else {})
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FITGAP_CACHE"] = f"{scratch}/cache"
        for name in options.parts:
            PARTS[name](options, Path(scratch))


if __name__ == "__main__":
    main()
