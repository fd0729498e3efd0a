import numpy as np
import pytest
from PIL import Image
from planted import ALTERATIONS, EDITS, digits, judge, product_shot, read_photos, thumbnails

from fitgap.data import duplicates
from fitgap.data.duplicates import altered_pairs, copy_pairs, find_altered_copies, find_duplicates
from fitgap.data.duplicates.descriptions import MIRROR
from fitgap.data.duplicates.links import Links, without_long_chains
from fitgap.data.duplicates.neighbours import nearest
from fitgap.data.groups import connect
from fitgap.data.sources import open_source
from fitgap.data.sources.sample import draw_sample
from fitgap.data.store import prepare
from fitgap.settings import DataSettings
from support import REAL_DATA, load, needs_real_data, numbered, picture, write_pictures

CERTAIN = [*EDITS, "quarter turn", "central square"]


@pytest.fixture(scope="module")
def pets():
    return read_photos(REAL_DATA / "pets.zip", "validation")[::3]


def check_planted_copies(images, each):
    verdict = judge(images, [*EDITS, *ALTERATIONS] * each, np.random.default_rng(5))
    certain = np.isin(verdict.kinds, CERTAIN)
    assert verdict.duplicate[certain].mean() >= 0.98
    assert verdict.grouped[~certain].mean() >= 0.95
    assert verdict.joined <= 0.002 * len(images)


def prepared(folder):
    settings = DataSettings(data=folder)
    with open_source(settings) as source:
        return prepare(source, settings)


@needs_real_data
@pytest.mark.parametrize("as_products", [False, True])
def test_planted_copies_are_found_and_distinct_photos_left_apart(pets, as_products):
    random = np.random.default_rng(5)
    check_planted_copies([product_shot(p, random) for p in pets] if as_products else pets, 15)


def test_planted_copies_are_found_among_digits_that_resemble_each_other():
    check_planted_copies(digits()[:300], 10)


def test_drawings_that_merely_resemble_each_other_stay_apart():
    drawings = [Image.fromarray(image) for image in draw_sample().read(range(600))]
    verdict = judge(drawings, [*EDITS] * 10, np.random.default_rng(0))
    assert verdict.duplicate.mean() >= 0.98
    assert verdict.joined <= 0.002 * len(drawings)


def test_quarter_turns_and_squares_are_duplicates_and_other_alterations_are_pairs(
    tmp_path, monkeypatch
):
    originals = [picture(seed, (90, 60)) for seed in range(5)]
    copies = [
        originals[0].rotate(90, expand=True),
        originals[1].crop((15, 0, 75, 60)),
        originals[2].rotate(17, Image.Resampling.BILINEAR, expand=True, fillcolor="white"),
        originals[3].crop((45, 0, 90, 30)),
    ]
    for folder, images in (("a", originals), ("b", copies)):
        (tmp_path / folder).mkdir()
        for number, image in enumerate(images):
            image.save(tmp_path / folder / f"{number}.png")
    store = prepared(tmp_path)
    assert find_duplicates(store, near=True).tolist() == [0, 1, 2, 3, 4, 0, 1, 5, 6]
    pairs = find_altered_copies(store)
    assert sorted(np.sort(pairs).tolist()) == [[2, 7], [3, 8]]

    monkeypatch.delattr(duplicates, "altered_pairs")
    assert np.array_equal(find_altered_copies(store), pairs)


def test_every_rotated_version_of_a_picture_is_in_one_group():
    angles = np.random.default_rng(0).uniform(-20, 20, (6, 25))
    images = thumbnails(
        picture(seed, (80, 60)).rotate(angle, Image.Resampling.BILINEAR, expand=number % 2)
        for seed, row in enumerate(angles)
        for number, angle in enumerate(row)
    )
    pairs = copy_pairs(images)
    groups = connect(len(images), pairs, altered_pairs(images, connect(len(images), pairs)))
    assert np.array_equal(groups, np.arange(6).repeat(25))


@pytest.mark.parametrize("sizes", [[], [(9, 9)], [(1, 1), (1, 300), (300, 2)]])
def test_blanks_and_tiny_collections_have_no_copies(sizes):
    images = thumbnails(Image.new("RGB", size, "grey") for size in sizes)
    assert copy_pairs(images).shape == (0, 2)
    assert altered_pairs(images, np.arange(len(sizes))).shape == (0, 2)


def test_a_long_chain_is_cut_at_its_weakest_link():
    differences = np.array([0.01, 0.02, 0.09, 0.01, 0.03])
    chain = Links(np.arange(5), np.arange(1, 6), differences, np.zeros(5))
    assert connect(6, without_long_chains(chain, largest=4).pairs).tolist() == [0, 0, 0, 1, 1, 1]


def test_the_index_finds_a_hidden_window_and_never_an_image_s_own():
    random = np.random.default_rng(0)
    windows = random.normal(size=(300, 5, len(MIRROR))).astype(np.float32)
    windows /= np.linalg.norm(windows, axis=2, keepdims=True)
    images, source = np.arange(300), np.roll(np.arange(300), 7)
    probes = np.stack([windows[:, 0], windows[source, images % 5]], axis=1)
    probes[::2, 1] *= MIRROR
    found = nearest(300, probes.__getitem__, windows.__getitem__, keep=20, least_cosine=0.98)
    hidden = zip(images, [1] * 300, source, images % 5, images % 2 == 0, strict=True)
    assert set(zip(*found, strict=True)) == set(hidden)


def test_copies_are_grouped_and_conflicts_reported(tmp_path):
    write_pictures(tmp_path, numbered("a/", "b/"))
    picture(0).save(tmp_path / "a/same.bmp")
    picture(1).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(tmp_path / "b/mirror.png")
    for shade in (10, 20):
        Image.new("L", (40, 40), shade).save(tmp_path / f"b/blank{shade}.png")

    def names(collection, groups):
        return [[collection.paths[image] for image in group] for group in groups]

    near, exact = load(tmp_path), load(tmp_path, duplicates="exact")
    assert names(near, near.duplicates) == [["a/0.png", "a/same.bmp"], ["a/1.png", "b/mirror.png"]]
    assert names(near, near.label_conflicts) == [["a/1.png", "b/mirror.png"]]
    assert names(exact, exact.duplicates) == [["a/0.png", "a/same.bmp"]]
