"""What `familiar` catches, what the exports cost, and the server's rate beside the bare model's.

    python benchmarks/deploying.py DATA [PART ...]

Each run is trained on 400 images. All the images that it is then given are new to it.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from http.client import HTTPConnection
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from contest import calls_a_second, noise
from PIL import Image
from speed import SCRIPTS

import fitgap
from fitgap.data.collection import load_collection
from fitgap.settings import DataSettings

TRAINED, TRIED, CLIENTS = 400, 200, 32
MODELS = ("pretrained", "cnn")
# The classes that each run learns, and what it is then shown.
TRIALS = {
    "pets.zip": (
        (0, 1),
        {
            "CIFAR-10, less its cats and dogs": ("cifar10_small.npz", (0, 1, 2, 4, 6, 7, 8, 9)),
            "the course set's non-cats": ("catvnoncat", (0,)),
        },
    ),
    "cifar10_small.npz": (
        (0, 1, 2, 3, 4, 5, 7, 8),
        {
            "the pets, whose classes it knows": ("pets.zip", (0, 1)),
            "frogs, left out": ("cifar10_small.npz", (6,)),
            "trucks, left out": ("cifar10_small.npz", (9,)),
        },
    ),
}


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path

    @cache  # noqa: B019
    def images(self, name: str, classes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Return some of a set's training images, shuffled."""
        found = load_collection(DataSettings(data=str(self.data / name)), usual_side=224)
        wanted = np.isin(found.labels, classes) & (np.array(found.given_splits) == "train")
        chosen = np.random.default_rng(0).permutation(np.flatnonzero(wanted))[: TRAINED + TRIED]
        return found.images[chosen], found.labels[chosen]

    def run(self, name: str, model: str) -> Path:
        images, labels = self.images(name, TRIALS[name][0])
        job = fitgap.tune if model == "pretrained" else fitgap.train
        with redirect_stdout(io.StringIO()):
            data = images[:TRAINED], labels[:TRAINED]
            return job(data, model=model, out=self.scratch / f"{name}-{model}").folder


def familiarity(bench: Bench) -> None:
    for (name, (classes, others)), model in product(TRIALS.items(), MODELS):
        run = bench.run(name, model)
        shown = {"its own kind": bench.images(name, classes)[0][TRAINED:]}
        shown |= {what: bench.images(*where)[0][:TRIED] for what, where in others.items()}
        shown["noise"] = noise(20, 224)
        shown["blanks"] = np.full((20, 8, 8, 3), np.arange(20)[:, None, None, None] * 13, np.uint8)
        with redirect_stdout(io.StringIO()):
            answers = fitgap.predict(run, [each for images in shown.values() for each in images])
        ends = np.cumsum([*map(len, shown.values())])
        print(f"\n{model} on {name}")
        for what, familiar in zip(shown, np.split(answers.familiar, ends[:-1]), strict=True):
            print(f"  {what}: {1 - familiar.mean():.1%} of {len(familiar)} unfamiliar", flush=True)


def exports(bench: Bench) -> None:
    for model, kind, int8 in product(MODELS, ("litert", "onnx"), ([], ["--int8"])):
        command = [SCRIPTS / "export.py", bench.run("pets.zip", model), "--format", kind, *int8]
        began = time.perf_counter()
        subprocess.run([sys.executable, *command], check=False)
        print(f"{model}: {time.perf_counter() - began:.0f} s in all\n", flush=True)


def server(bench: Bench) -> None:
    images = bench.images("pets.zip", (0, 1))[0][TRAINED:]
    files = []
    for pixels in images:
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=90)
        files.append(file.getvalue())
    for model, repeats in zip(MODELS, (1, 20), strict=True):
        run = bench.run("pets.zip", model)
        with (
            fitgap.serve(run, port=0) as running,
            ProcessPoolExecutor(1, get_context("spawn")) as elsewhere,
        ):
            address = running.url.removeprefix("http://")
            one, many = (
                elsewhere.submit(post_all, address, posted, clients).result()
                for posted, clients in ((files[: 20 * repeats], 1), (files * repeats, CLIENTS))
            )
        bare = bare_rate(run)
        print(f"{model}: {one:,.0f} a second to one client, {many:,.0f} to many; bare {bare:,.0f}")


def bare_rate(run: Path) -> float:
    """Of stock Keras, on pixels that are ready."""
    import keras

    model = keras.saving.load_model(run / "model.keras")
    batch = noise(CLIENTS, model.input_shape[1])
    return len(batch) * calls_a_second(lambda: model.predict_on_batch(batch))


def post_all(address: str, files: list[bytes], clients: int) -> float:
    def post(own: list[bytes]) -> None:
        connection = HTTPConnection(address)
        for file in own:
            connection.request("POST", "/predict", file)
            with connection.getresponse() as reply:
                assert reply.read() and reply.status == 200

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as threads:
        list(threads.map(post, (files[number::clients] for number in range(clients))))
    return len(files) / (time.perf_counter() - began)


PARTS = {part.__name__: part for part in (familiarity, exports, server)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--keep", type=Path, help="a folder for the cache and the runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = options.keep or Path(scratch)
        os.environ["FITGAP_CACHE"] = str(home / "cache")
        for name in options.parts:
            PARTS[name](Bench(options.data, home))


if __name__ == "__main__":
    main()
