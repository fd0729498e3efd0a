import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitgap.errors import FitgapError
from support import REAL_DATA, load, load_and_split, needs_real_data, tinted

IMAGES, LABELS = tinted(9, classes=3, side=6)
NAMES = np.array(["ant", "bee", "cat"])
PIXELS = {
    "uint8": lambda x: x,
    "int64": lambda x: x.astype(int),
    "uint16": lambda x: x.astype(np.uint16) * 257,
    "0 to 1": lambda x: x / 255,
    "0 to 255": lambda x: x.astype(np.float32),
    "-1 to 1": lambda x: x / 127.5 - 1,
}
LABEL_FORMS = {
    "numbers": LABELS,
    "floats": LABELS.astype(float),
    "column": LABELS[:, None],
    "row": LABELS[None],
    "one-hot": np.eye(3)[LABELS],
    "bytes": NAMES[LABELS].astype("S"),
}


def save(path, **arrays):
    if path.suffix == ".npz":
        np.savez_compressed(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    return path


@given(
    suffix=st.sampled_from([".npz", ".h5"]),
    keys=st.sampled_from(
        [("x", "y"), ("images", "labels"), ("X_train", "Y_train"), ("trainX", "trainY")]
    ),
    pixels=st.sampled_from(list(PIXELS)),
    labels=st.sampled_from(list(LABEL_FORMS)),
    layout=st.sampled_from(["last", "first", "grey", "grey last"]),
)
def test_any_usual_layout_gives_the_same_images(
    tmp_path_factory, suffix, keys, pixels, labels, layout
):
    stored = {
        "last": IMAGES,
        "first": np.moveaxis(IMAGES, 3, 1),
        "grey": IMAGES[..., 0],
        "grey last": IMAGES[..., :1],
    }[layout]
    arrays = dict(zip(keys, (PIXELS[pixels](stored), LABEL_FORMS[labels]), strict=True))
    path = tmp_path_factory.mktemp("arrays") / f"set{suffix}"
    collection = load(save(path, **arrays, classes=NAMES.astype("S")))
    assert (collection.images[:] == (IMAGES[..., :1] if "grey" in layout else IMAGES)).all()
    assert collection.classes == tuple(NAMES)
    assert np.array_equal(collection.labels, LABELS)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": IMAGES, "y": LABELS[:7]}, "labels do not match the images"),
        ({"x": IMAGES}, "no array of labels"),
        ({"arr_0": IMAGES, "arr_1": LABELS, "arr_2": IMAGES}, "unnamed arrays"),
        ({"stuff": IMAGES}, "It holds: stuff"),
        ({"x": IMAGES.reshape(9, -1), "y": LABELS}, r"shape \(9, 108\)"),
        ({"x": IMAGES[:, :3], "y": LABELS}, "--channels"),
        ({"x": IMAGES / 50 - 2, "y": LABELS}, "--pixel-range"),
        ({"x": IMAGES * np.nan, "y": LABELS}, "NaN"),
        ({"x": IMAGES, "y": LABELS / 2}, "whole numbers"),
        ({"x": IMAGES, "y": np.ones((9, 3))}, "not one-hot"),
        ({"x": IMAGES, "y": LABELS + 1, "classes": NAMES}, "numbered 0 to 2"),
        ({"x": IMAGES, "y": LABELS.astype(object)}, "never unpickles"),
        ({"x": IMAGES, "y": LABELS * 0}, "only one class"),
        (
            {"x_train": IMAGES, "y_train": LABELS, "x_test": IMAGES / 255, "y_test": LABELS},
            "scaled",
        ),
    ],
)
def test_bad_arrays_say_why(tmp_path, arrays, message):
    with pytest.raises(FitgapError, match=message):
        load_and_split(save(tmp_path / "set.npz", **arrays))


def test_splits_groups_and_other_arrays_are_not_dropped_in_silence(tmp_path):
    extras = {"split": ["train"] * 6 + ["test"] * 3, "groups": np.arange(9) // 3, "ages": LABELS}
    unlabelled = {"x_val": IMAGES, "y_val": np.full(9, -1), "data": IMAGES.reshape(9, -1)}
    path = save(tmp_path / "set.npz", images=IMAGES, target=LABELS, **extras, **unlabelled)
    collection, splits = load_and_split(path)
    assert splits.test.tolist() == [6, 7, 8] and splits.dev.tolist() in ([0, 1, 2], [3, 4, 5])
    assert "not read: ages, data" in collection.notes[0] and "no label" in collection.notes[1]


def test_options_settle_an_ambiguous_layout(tmp_path):
    path = save(tmp_path / "set.npz", x=IMAGES[:, :3] / 50 - 2, y=LABELS)
    collection = load(path, channels="last", pixel_range=(-2, 3.1))
    assert np.array_equal(collection.images[:], IMAGES[:, :3])


@needs_real_data
@pytest.mark.parametrize("name", ["", "train_catvnoncat.h5"])
def test_the_course_set_loses_only_its_copies_of_test_images(name):
    collection, splits = load_and_split(REAL_DATA / "catvnoncat" / name)
    assert (collection.classes, collection.images.shape) == (("non-cat", "cat"), (259, 64, 64, 3))
    assert (len(splits.test), collection.labels[splits.test].sum()) == (50, 33)
    assert ("[146]", "x[17]") in [(leak.path[-5:], leak.matches[-5:]) for leak in splits.leaks]
    assert len(splits.train) + len(splits.dev) + len(splits.leaks) == 209


@pytest.mark.parametrize("key", ["groups", "groups_train", "training_groups"])
def test_groups_are_kept_together_however_their_split_is_spelt(tmp_path, key):
    arrays = {
        "x_train": IMAGES[:6],
        "y_train": LABELS[:6],
        "x_val": IMAGES[6:],
        "y_valid": LABELS[6:],
    }
    groups = load(save(tmp_path / "set.npz", **arrays, **{key: [7, 7, 7, 8, 8, 8]})).groups
    assert sorted(np.unique(groups, return_counts=True)[1]) == [1, 1, 1, 3, 3]


def test_groups_that_fit_no_images_are_refused(tmp_path):
    with pytest.raises(FitgapError, match="groups belongs to no one array"):
        load_and_split(save(tmp_path / "set.npz", x_train=IMAGES, y_train=LABELS, groups=[1, 2]))
    assert len(load(tmp_path / "set.npz").paths) == 9  # as explain.py reads it
