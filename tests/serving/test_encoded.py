"""Decoding in the graph gives the very pixels that training's decoding does, or refuses."""

import io
import struct
from functools import cache

import numpy as np
import png
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from fitgap.data.decoding import Framing, decode_pixels
from support import REAL_DATA, needs_real_data

tf = pytest.importorskip("tensorflow")
encoded = pytest.importorskip("fitgap.serving.encoded")

SHAPE = (24, 32)


@cache
def in_graph(framing):
    signature = [tf.TensorSpec([], tf.string)]
    return tf.function(lambda file: encoded.decode(file, framing), signature, False)


def difference(file, shape=SHAPE, deep_range=None, max_crop=1.0):
    """The largest, in levels. None if the graph refuses the file."""
    framing = Framing(shape, deep_range, max_crop)
    try:
        ours = in_graph(framing)(file).numpy()
    except tf.errors.InvalidArgumentError:
        return None
    return np.abs(ours - decode_pixels(file, framing).astype(int)).max()


def noise(size, seed=0, channels=3):
    """Unlike a smooth picture, it shows any slip in a filter or in its rounding."""
    pixels = np.random.default_rng(seed).integers(0, 256, (*size[::-1], channels), np.uint8)
    return Image.fromarray(pixels)


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@settings(max_examples=150)
@given(
    st.tuples(st.integers(1, 700), st.integers(1, 700)),
    st.sampled_from(["BMP", "JPEG"]),
    st.sampled_from([(SHAPE, None, 1.0), ((5, 5), None, 0.5), ((224, 224), None, 0.5)]),
    st.sampled_from([0, 1, 2]),
    st.booleans(),
)
def test_every_size(size, kind, framing, subsampling, progressive):
    file = saved(noise(size), kind, subsampling=subsampling, progressive=progressive)
    assert difference(file, *framing) == 0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("order", ["<", ">"])
def test_every_exif_orientation(kind, order):
    for orientation in range(10):
        exif = Image.Exif()
        exif.endian, exif[0x0112], exif[0x010F] = order, orientation, "a camera"
        assert difference(saved(noise((190, 150)), kind, exif=exif)) == 0, orientation


def test_only_the_images_own_orientation_counts():
    def directory(tag, kind, value, following):
        return struct.pack("<HHHIII", 1, tag, kind, 1, value, following)

    header = b"Exif\0\0II*\0\x08\0\0\0"
    as_a_long = header + directory(0x0112, 4, 6, 0)
    of_the_thumbnail = header + directory(0x0128, 3, 2, 26) + directory(0x0112, 3, 6, 0)
    for exif in (as_a_long, of_the_thumbnail):
        assert difference(saved(noise((90, 50)), "JPEG", exif=exif)) == 0
    elsewhere = saved(noise((90, 50)), "JPEG", exif=as_a_long).replace(b"\xff\xe1", b"\xff\xed", 1)
    assert difference(elsewhere) == 0


def test_a_bmp_may_be_padded():
    assert difference(saved(noise((9, 7)), "BMP") + b"\0\0") == 0


MODES = {
    "PNG": ["L", "LA", "RGBA", "P", "1"],
    "JPEG": ["L", "CMYK"],
    "GIF": ["P", "L"],
    "BMP": ["RGBA", "P", "L"],
    "WEBP": ["RGB", "RGBA"],
}


@pytest.mark.parametrize(("kind", "mode"), [(k, mode) for k in MODES for mode in MODES[k]])
def test_every_colour_mode(kind, mode):
    for size in ((250, 170), (32, 24), (9, 7)):
        image = noise(size, channels=4)
        if mode == "CMYK":
            image = Image.frombytes(mode, size, image.tobytes())
        image = (image if "A" in mode or mode == "CMYK" else image.convert("RGB")).convert(mode)
        assert difference(saved(image, kind)) == 0


def test_every_blend_with_white():
    grey, alpha = np.mgrid[:256, :256].astype(np.uint8)
    assert difference(saved(Image.fromarray(np.dstack([grey, alpha])), "PNG"), (256, 256)) == 0


@pytest.mark.parametrize("deep_range", [None, (0.0, 4095.0), (1000.0, 3000.5)])
@pytest.mark.parametrize("planes", [1, 2, 3, 4])
def test_sixteen_bits(deep_range, planes):
    values = np.random.default_rng(0).integers(0, 4096 if deep_range else 65536, (24, 32 * planes))
    png.Writer(32, 24, greyscale=planes < 3, alpha=planes % 2 == 0, bitdepth=16).write(
        file := io.BytesIO(), values.tolist()
    )
    assert difference(file.getvalue(), deep_range=deep_range) == 0


def unlike():
    image, text = noise((40, 30)), PngImagePlugin.PngInfo()
    xmp = '<rdf:Description tiff:Orientation="6"/>'
    text.add_itxt("XML:com.adobe.xmp", xmp, zip=True)
    return {
        "Adobe marker": saved(image.convert("CMYK"), "JPEG").replace(b"Adobe", b"Other"),
        "not JPEG, PNG": saved(image, "TIFF"),
        "GIF with transparency": saved(image.convert("P"), "GIF", transparency=0),
        "BMP": saved(image.convert("1"), "BMP"),
        "animated WebP": saved(image, "WEBP", save_all=True, append_images=[noise((40, 30), 1)]),
        "outside EXIF": saved(image, "JPEG", xmp=xmp.encode()),
        "orientation outside": saved(image, "PNG", pnginfo=text),
    }


@pytest.mark.parametrize("cause", unlike())
def test_what_it_would_read_otherwise_is_refused_with_the_cause(cause):
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        in_graph(Framing(SHAPE))(unlike()[cause])


@needs_real_data
def test_real_files():
    files = [file for file in REAL_DATA.glob("formats/*/*") if file.suffix]
    found = {file.name: difference(file.read_bytes()) for file in files}
    assert [name for name, levels in found.items() if levels] == []
    read = [name for name, levels in found.items() if levels == 0]
    assert len(read) > 0.8 * len(files)
    assert {name for name in found if name.endswith((".jpg", ".mpo"))} <= {*read}
