"""Which folders are the classes, and whether a refusal's advice works."""

import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from fitgap.data.source import split_role
from fitgap.data.sources import open_source
from fitgap.data.sources.containers import File
from fitgap.data.sources.folder_source import label_files
from fitgap.errors import FitgapError
from fitgap.settings import DataSettings
from support import labels_by_path, load, numbered, write_pictures


def expand(layout):
    """Paths for "a/{b,c}/ d/*3": braces as in a shell, and 5 images or as many as follow the *."""
    paths = []
    for word in layout.split():
        if match := re.search(r"\{(.*?)\}", word):
            paths += expand(" ".join(word.replace(match[0], x, 1) for x in match[1].split(",")))
        else:
            prefix, _, count = word.partition("*")
            paths += numbered(prefix, count=int(count or 5))
    return paths


def read(layout, **options):
    files = [File(tuple(path.split("/")), "", bytes) for path in expand(layout)]
    source = label_files(Path("set.zip"), files, DataSettings(**options))
    counted = [file.path for file in (*source.entries, *source.skipped, *source.left_out)]
    assert sorted(counted) == sorted(file.path for file in files)
    return source


@pytest.mark.parametrize(
    ("layout", "expected", "used"),
    [
        ("patient_{1,2,3}/{cat,dog}/", ":cat :dog", 30),
        ("{10253,10254,9021}/{0,1}/", ":0 :1", 30),
        ("{00,01,02}/{01_palm,02_fist}/", ":01_palm :02_fist", 30),
        ("site_{a,b}/images/{cat,dog}/v{10,11}/", ":cat :dog", 40),
        ("part{1,2}/{train,test}/{cat,dog}/", "train:cat train:dog test:cat test:dog", 40),
        ("part1/{cat,dog}/ part2/{fox,owl}/", ":cat :dog :fox :owl", 20),
        ("part{1,2}/{cat.,dog.}", ":cat :dog", 20),
        ("{cat,dog}/ later/{cat,dog}/", ":cat :dog", 20),
        ("{cat,dog}/{1,2,3}/", ":cat :dog", 30),
        ("{cat,dog}/{40X,100X}/", ":cat :dog", 20),
        ("{benign,malignant}/{left,right}/", ":benign :malignant", 20),
        ("cat/{persian,manx}/ dog/{pug,boxer}/", ":cat :dog", 20),
        ("animals/{cat,dog}/*20 empty/*2", ":animals :empty", 42),
        ("stoat_images/{a,b}/*8 vole_images/{c,d}/", ":stoat_images :vole_images", 26),
        ("{cat,dog}_data/{a,b}/", ":cat_data :dog_data", 20),
        ("clay_samples/*30 sand_samples/", ":clay_samples :sand_samples", 35),
        ("train/{a,b}/*20 {train,val}/logs/", "train:a train:b train:logs dev:logs", 50),
        ("cow_{1,2}/{lying,standing}/", ":lying :standing", 20),
        ("patient_{1,2}/{day,night}/", ":day :night", 20),
        ("{cat,dog,fox}/{0,1}/", ":cat :dog :fox", 30),
        ("{n0123,n0456}/images/", ":n0123 :n0456", 10),
        ("{s1,s2,s3}/ ", ":s1 :s2 :s3", 15),
        ("{raw,ripe,rotten}/", ":raw :ripe :rotten", 15),
        ("{color,grayscale}/", ":color :grayscale", 10),
        ("{photos,screenshots,labels}/", ":photos :screenshots :labels", 15),
        ("{a,b,c,d}/*30 {screenshots,logs,tmp}/", ":a :b :c :d :screenshots :logs", 130),
        ("{with_mask,without_mask}/", ":with_mask :without_mask", 10),
        ("{train,test}_imgs/{a,b}/", "train:a train:b test:a test:b", 20),
        ("{Train,Val}Signs/{a,b}/", "train:a train:b dev:a dev:b", 20),
        ("{train,test}_{cats,dogs}/", "train:cats train:dogs test:cats test:dogs", 20),
        ("{train_station,test_tube,bus}/", ":train_station :test_tube :bus", 15),
        ("{a,b}/ {a,b}/test/", ":a :b test:a test:b", 20),
        ("{bus,car,train}/v{1,2}/", ":bus :car :train", 30),
        ("Train/{train,val}/{a,b}/ Test/a/", "train:a train:b dev:a dev:b test:a", 25),
        ("train/{a,b}/ docs/ figures/", "train:a train:b", 10),
        ("set/{train,val}/{a,b}/ paper/{x,y}/", "train:a train:b dev:a dev:b", 20),
        ("pets/{cat,dog}/ docs/", ":cat :dog", 10),
        ("PetImages/{cat,dog}/ mine/", ":cat :dog", 10),
        ("pets/{cat,dog}/*20 mine/*2", ":cat :dog", 40),
        ("{cat,dog}/ docs/*1 unlabelled/", ":cat :dog", 10),
        ("pets/{cat.,dog.} docs/*1", ":cat :dog", 10),
        ("{cat.,dog.} docs/*1 paper/*1", ":cat :dog", 10),
    ],
)
def test_a_clear_reading_is_taken(layout, expected, used):
    entries = read(layout).entries
    assert {f"{split_role(e.split) or ''}:{e.label}" for e in entries} == set(expected.split())
    assert len(entries) == used


@pytest.mark.parametrize(
    ("layout", "cause", "readings"),
    [
        ("part{1,2,3}/", "parts of a set", ["part1 part2 part3"]),
        ("{ann,bob}/{happy,sad}/", "same names recur", ["ann bob", "happy sad"]),
        ("{apple,pear}/{good,bad}/", "same names recur", ["apple pear", "good bad"]),
        ("{n01,n02}/{bing,flickr}/", "where or how", ["n01 n02", "bing flickr"]),
        ("{cat,dog}/ {home_,work_}*8", "outside them", ["cat dog", "home work"]),
        ("{0,1,2}/{ann,bob}/", "plain numbers", ["0 1 2", "ann bob"]),
        ("pets/{cat,dog}/ mine/*3", "may be the set", ["mine pets", "cat dog"]),
        ("subject{1,2}/{happy_,sad_}", "file names", ["subject1 subject2", "happy sad"]),
        ("lung_set/{a,b}/ skin_set/{c,d}/", "filing", ["lung_set skin_set", "a b c d"]),
        ("{AugmentedData,OriginalData}/{fern,ivy}/", "versions", ["fern ivy"]),
        ("{color,segmented}/{fern,ivy}/", "versions of the same images", ["fern ivy"]),
    ],
)
def test_an_unclear_tree_is_refused_and_each_option_offered_works(layout, cause, readings):
    with pytest.raises(FitgapError, match=cause) as refusal:
        read(layout)
    offered = re.findall(r"--labels-from (\S+)", str(refusal.value))
    found = [{entry.label for entry in read(layout, labels_from=x).entries} for x in offered]
    assert found == [set(classes.split()) for classes in readings]


@pytest.mark.parametrize(
    ("layout", "outer", "inner"),
    [
        ("{stoat,vole}/{google,bing}/", "stoat vole", "google bing"),
        ("{train,val}/{0,1}/{indoor,outdoor}/", "0 1", "indoor outdoor"),
        ("{cats,dogs}/{ann,bob}/", "cats dogs", "ann bob"),
        ("{stoat,vole}/{,ann/,bob/}", "stoat vole", "ann bob"),
    ],
)
def test_folders_that_recur_inside_classes_are_named_as_another_reading(layout, outer, inner):
    source = read(layout)
    assert {entry.label for entry in source.entries} == set(outer.split())
    (other,) = re.findall(r"--labels-from (\S+)", " ".join(source.notes))
    assert {entry.label for entry in read(layout, labels_from=other).entries} == set(inner.split())


def test_a_reading_that_does_not_exist_is_refused_with_those_that_do():
    with pytest.raises(FitgapError, match=r"(?s)fits nothing.*--labels-from 1 .*cat, dog"):
        read("{cat,dog}/", labels_from="2")


def test_the_version_that_is_advised_can_be_read(tmp_path):
    write_pictures(tmp_path / "my set", expand("raw/{color,grayscale}/{fern,ivy}/*2"))
    with pytest.raises(FitgapError) as refusal:
        load(tmp_path / "my set")
    (version,) = shlex.split(re.search(r"--data (.*)", str(refusal.value))[1])
    assert Counter(labels_by_path(load(version)).values()) == {"fern": 2, "ivy": 2}


@pytest.mark.parametrize("copy", ["set/set", "set/backup", "data/set"])
@pytest.mark.parametrize("layout", ["{a,b}/*2", "{train,test}/{a,b}/*1"])
def test_a_second_copy_is_left_out(tmp_path, layout, copy):
    for home in ("set", copy):
        write_pictures(tmp_path / home, expand(layout))
    collection = load(tmp_path)
    assert collection.paths == sorted(f"set/{path}" for path in expand(layout))
    assert [file.reason for file in collection.left_out] == ["a second copy of the set"] * 4


def write_masks(root, paths):
    for number, path in enumerate(paths):
        mask = Image.new("L", (40, 40))
        ImageDraw.Draw(mask).ellipse((number, 5, 25 + number, 30), fill=255)
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        mask.save(root / path)


@pytest.mark.parametrize(
    ("photo", "mask"),
    [
        ("{c}/images/{n}.png", "{c}/masks/{n}.png"),
        ("{c}/{n}.png", "{c}/lung masks/{n}.png"),
        ("{c}/{n}.png", "{c}/{n}_mask_1.png"),
        ("{c}/{n}_sat.png", "{c}/{n}_seg.jpg"),
        ("{c}/{n}.jpg", "{c}/{n}.png"),
        ("{c}/{n}.png", "{c} GT/{n}.png"),
        ("train/{c}/{n}.png", "ground_truth/{c}/{n}_mask.png"),
        ("images/{c}_{n}.png", "annotations/trimaps/{c}_{n}.png"),
        ("face_mask_dataset/{c}/{n}.png", "face_mask_dataset/SegmentationClass/{c}{n}.png"),
    ],
)
def test_masks_are_counted_and_are_no_photos(tmp_path, photo, mask):
    photos, masks = ([p.format(c=c, n=n) for c in "ab" for n in range(3)] for p in (photo, mask))
    write_masks(write_pictures(tmp_path, photos), masks)
    collection = load(tmp_path)
    assert (collection.classes, collection.paths) == (("a", "b"), photos)
    assert {file.path for file in collection.left_out} == set(masks)


@pytest.mark.parametrize("layout", ["{mask,face}/*3", "{mask_,plain_}*3", "masks/{mask,bare}/*3"])
def test_photos_of_masks_are_photos(tmp_path, layout):
    assert len(load(write_pictures(tmp_path, expand(layout))).paths) == 6


def test_numbered_photos_in_a_class_of_masks_shadow_nothing(tmp_path):
    paths = [f"{name}_images/{number}.jpg" for name in ("face", "mask") for number in range(3)]
    assert load(write_pictures(tmp_path, paths)).paths == paths


@pytest.mark.parametrize("for_training", [True, False])
def test_no_class_vanishes_for_its_extensions(tmp_path, for_training):
    data = write_pictures(tmp_path / "set", ["a/1.jpg", "b/1", "b/2", "c/1.2.840", "d/1.dat"])
    (data / "scans").mkdir()
    (data / "scans" / "1.dcm").write_bytes(b"DICM")
    for name in (data, shutil.make_archive(data, "zip", data)):
        with open_source(DataSettings(data=str(name)), for_training) as source:
            assert sorted(entry.label for entry in source.entries) == list("abbcd")
            assert [(f.path, f.reason) for f in source.left_out] == [("scans/1.dcm", "not images")]
