import io

import numpy as np
import png
import pytest
from PIL import Image

from fitgap.data.decoding import Framing, decode
from support import REAL_DATA, needs_real_data, picture

FORMATS = REAL_DATA / "formats"
SMALL = Framing((8, 8))


def pixels(raw, shape=(32, 32)):
    decoded = decode(raw, Framing(shape))
    assert not isinstance(decoded, str), decoded
    return decoded.pixels.astype(float)


def encoded(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def distance(first, second):
    return np.abs(first - second).mean()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "HEIF", "AVIF"])
def test_each_format_gives_the_pixels(kind):
    image = picture(0, (128, 128))
    assert distance(pixels(encoded(image, kind), (128, 128)), np.asarray(image)) < 9


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
def test_orientation_is_applied_once(kind):
    upright, exif = picture(0, (200, 300)), Image.Exif()
    exif[0x0112] = 6
    raw = encoded(upright.transpose(Image.Transpose.ROTATE_90), kind, exif=exif.tobytes())
    assert distance(pixels(raw), pixels(np.asarray(upright))) < 4
    assert decode(raw, SMALL).size == (300, 200)


def test_shrinking_is_antialiased_and_crops_the_centre():
    stripes = np.zeros((300, 900), np.uint8)
    stripes[:, 280:620:2] = 255
    assert np.abs(pixels(stripes) - 127.5).max() < 4


def test_transparency_is_white_and_sixteen_bits_are_scaled():
    assert (pixels(encoded(Image.new("RGBA", (4, 4), (0, 0, 0, 0)), "PNG")) == 255).all()
    deep = Image.fromarray(np.full((4, 4), 100 * 257, np.uint16))
    assert (pixels(encoded(deep, "PNG")) == 100).all()
    assert (pixels(encoded(deep, "PNG", transparency=100 * 257)) == 255).all()


def test_an_unusual_depth_needs_its_range():
    raw = encoded(Image.fromarray(np.full((4, 4), 400, np.float32)), "TIFF")
    assert "--pixel-range" in decode(raw, SMALL)
    assert (decode(raw, Framing((4, 4), deep_range=(0, 1020))).pixels == 100).all()


def test_a_broken_or_huge_file_gives_a_reason():
    assert "truncated" in decode(encoded(picture(0, (200, 200)), "JPEG")[:2000], SMALL)
    assert "exceeds limit" in decode(b"P6 20000 20000 255 ", SMALL)
    assert decode(b"%!PS-Adobe-3.0 EPSF-3.0\n", SMALL) == "not an image"


@needs_real_data
def test_every_png_matches_pypng():
    for path in sorted((FORMATS / "pngsuite").glob("*.png")):
        width, height, rows, info = png.Reader(bytes=path.read_bytes()).asDirect()
        planes = np.array(list(rows)).reshape(height, width, -1) / (2 ** info["bitdepth"] - 1)
        colour, alpha = (planes[..., :-1], planes[..., -1:]) if info["alpha"] else (planes, 1)
        expected = 255 * (colour * alpha + 1 - alpha)
        assert np.abs(pixels(path, (height, width)) - expected).max() <= (
            9 if path.name.startswith("cs") else 2
        ), path.name


@needs_real_data
def test_real_files_match_their_plain_twins():
    twins = {f"exif/Landscape_{n}.jpg": "exif/Landscape_1.jpg" for n in range(2, 9)}
    for name in (".bmp", ".gif", ".jpg", ".ppm", ".tif", ".webp", "_lzw.tif", "_rle8.bmp"):
        twins[f"pillow/hopper{name}"] = "pillow/hopper.png"
    twins |= {
        "pillow/hopper_orientation_6.jpg": "pillow/hopper.png",
        "pillow/hopper_orientation_6.webp": "pillow/hopper.png",
        "pillow/hopper_16bit.pgm": "pillow/hopper_8bit.pgm",
        "pillow/tiff_16bit_RGB.tiff": "pillow/tiff_16bit_RGB_target.png",
        "pillow/transparent.webp": "pillow/transparent.png",
        "pillow/tiff_strip_cmyk_jpeg.tif": "pillow/pil_sample_cmyk.jpg",
    }
    for name, twin in twins.items():
        assert distance(pixels(FORMATS / name), pixels(FORMATS / twin)) < 5, name
    for path in [*FORMATS.glob("pillow/*.*"), *FORMATS.glob("heic/*")]:
        assert np.ptp(pixels(path)) > 0 or path.name == "16bit.cropped.tif", path.name
