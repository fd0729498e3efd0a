"""A TensorFlow Datasets image set, by name."""

import io
import os
import tempfile
import threading
import urllib.error
import urllib.request
import zlib
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack, redirect_stdout
from typing import Any
from unittest import mock

import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import downloader

from fitgap.data.cache import cache_folder
from fitgap.data.source import Entry, Source, unlabelled_note
from fitgap.errors import FitgapError

CONNECT_SECONDS = 3


def open_tfds(name: str, for_training: bool, resources: ExitStack) -> Source:
    """Open an image set of TensorFlow Datasets, and download it first if need be."""
    builder = _prepared_builder(name)
    image_key, label_key = _image_and_label_keys(name, builder.info)
    classes = builder.info.features[label_key].names
    # TFDS files can only be read in order, so the encoded images are spooled for random access.
    spool = resources.enter_context(tempfile.TemporaryFile(dir=cache_folder()))  # noqa: SIM115
    entries, extents, notes = [], [], []
    for split in builder.info.splits:
        examples = builder.as_dataset(
            split=split,
            decoders=tfds.decode.PartialDecoding(
                {image_key: True, label_key: True}, {image_key: tfds.decode.SkipDecoding()}
            ),
            read_config=tfds.ReadConfig(try_autocache=False),
        )
        batches = examples.batch(256).as_numpy_iterator()
        pairs = (pair for b in batches for pair in zip(b[image_key], b[label_key], strict=True))
        unlabelled = 0
        for number, (encoded, label) in enumerate(pairs):
            if label < 0 and for_training:
                unlabelled += 1
                continue
            stamp, class_name = str(zlib.crc32(encoded)), classes[label] if label >= 0 else ""
            entries.append(Entry(f"{split}[{number}]", class_name, stamp, str(split)))
            extents.append((spool.tell(), spool.write(encoded)))
        if unlabelled:
            notes.append(unlabelled_note(unlabelled, split))

    def read(positions: Sequence[int]) -> list[bytes]:
        images = []
        for start, length in (extents[position] for position in positions):
            spool.seek(start)
            images.append(spool.read(length))
        return images

    identity, reading = os.fspath(builder.data_dir), "the set's own classes and splits"
    return Source(identity, entries, read, class_order=classes, notes=notes, reading=reading)


def _prepared_builder(name: str) -> Any:
    def open_if_reachable(url: str, **options: Any) -> Any:
        _check_reachable(url)
        return open_url(url, timeout=60, **options)

    try:
        builder, open_url = tfds.builder(name), downloader._open_url
        # Left alone, TFDS sets no timeout and sleeps for minutes between retries.
        with (
            mock.patch.object(downloader, "_open_url", open_if_reachable),
            redirect_stdout(io.StringIO()),
        ):
            if not builder.is_prepared():
                builder.download_and_prepare()
    except tfds.core.DatasetNotFoundError as error:
        raise FitgapError(f"TensorFlow Datasets has no data set called {name!r}.") from error
    except Exception as error:  # each data set runs its own code, and can raise anything
        cause = " ".join(str(error).split())
        raise FitgapError(f"Could not prepare tfds:{name}: {cause}") from error
    return builder


def _check_reachable(url: str) -> None:
    answer: Future[None] = Future()

    def ask() -> None:
        try:
            urllib.request.urlopen(urllib.request.Request(url, method="HEAD"), timeout=60).close()
        except urllib.error.HTTPError:
            pass  # a refusal is an answer too, and the download will report it
        except OSError as error:
            return answer.set_exception(error)
        return answer.set_result(None)

    # In a thread, because no socket timeout covers the name look-up.
    threading.Thread(target=ask, daemon=True).start()
    try:
        answer.result(timeout=CONNECT_SECONDS)
    except OSError as error:
        raise ConnectionError(
            f"cannot reach {url} ({str(error) or 'no answer'}). Check the network, or prepare "
            "the data set elsewhere and point TFDS_DATA_DIR at the copy."
        ) from error


def _image_and_label_keys(name: str, info: Any) -> tuple[str, str]:
    def find(kind: type, usual: str) -> str:
        keys = [key for key, feature in info.features.items() if isinstance(feature, kind)]
        preferred = [key for key in (*(info.supervised_keys or ()), usual) if key in keys]
        if not preferred and len(keys) != 1:
            raise FitgapError(
                f"tfds:{name} is not an image classification set: it has no single {usual} feature."
            )
        return (preferred or keys)[0]

    return find(tfds.features.Image, "image"), find(tfds.features.ClassLabel, "label")
