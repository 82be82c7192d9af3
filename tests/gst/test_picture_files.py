"""cudaurisrc on the kinds of picture files, still and moving, against Pillow."""

import ctypes
import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps, ImageSequence, PngImagePlugin

from support.needs import need_element
from support.pipelines import CPU, SECOND, cpu_and_gpu
from support.recordings import (
    all_frames,
    assert_plays_or_is_named,
    assert_shows,
    error_of_file,
    ffmpeg,
    gradient,
    served,
    source,
)

SIZE = (101, 67)
ELEMENTS = {".ppm": "pnmdec", ".jp2": "avdec_jpeg2000", ".tga": "avdec_targa"}
ELEMENTS |= {f".{name}": f"avdec_{name}" for name in ["bmp", "gif", "pcx", "qoi", "sgi"]}
LIBRARIES = {".avif": "libavif.so.16", ".tiff": "libtiff.so.6", ".webp": "libwebpdemux.so.2"}


def need_library(suffix):
    try:
        ctypes.CDLL(LIBRARIES.get(suffix))
    except OSError as error:
        pytest.skip(str(error))


def readable(path):
    """It skips the test where that kind of file has no decoder."""
    if path.suffix in ELEMENTS:
        need_element(ELEMENTS[path.suffix])
    if path.suffix not in Image.registered_extensions():
        pytest.skip(f"Pillow cannot write {path.suffix}")
    need_library(path.suffix)
    return path


def on_white(picture):
    white = Image.new("RGBA", picture.size, "white")
    return Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")


def encoded(picture, format="JPEG", **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def exif_with(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def moving(count, mode="RGB"):
    """A square that crosses a picture, whose left part is transparent in RGBA."""
    pictures = [gradient(SIZE).convert(mode) for _ in range(count)]
    for index, picture in enumerate(pictures):
        picture.paste(0, (0, 0, 20 * (mode == "RGBA"), 67))
        picture.paste("red", (12 * index, 16, 12 * index + 32, 48))
    return pictures


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *(("a.webp", mode, {"lossless": it}) for mode in ["RGB", "RGBA"] for it in [False, True]),
        *(("a.bmp", mode, {}) for mode in ["RGB", "P", "L", "1"]),
        *(("a.tiff", mode, {}) for mode in ["RGB", "RGBA", "P", "L", "LA", "1", "CMYK"]),
        *(("a.tiff", "RGB", {"compression": it}) for it in ["tiff_lzw", "tiff_deflate", "jpeg"]),
        ("a.tiff", "1", {"compression": "group4"}),
        ("a.tiff", "RGB", {"big_tiff": True}),
        ("a.bmp", "RGBA", {}),
        *(("a.avif", mode, {}) for mode in ["RGB", "RGBA"]),
        ("a.gif", "P", {}),
        ("a.gif", "P", {"transparency": 52}),
        ("a.png", "P", {"transparency": 52}),
        ("a.ppm", "RGB", {}),
        ("a.ppm", "L", {}),
        *((f"a.{suffix}", "RGB", {}) for suffix in ["jp2", "pcx", "qoi", "sgi", "tga"]),
        ("a.tga", "RGBA", {"rle": True}),
    ],
    ids=lambda value: str(value).replace(" ", ""),
)
def test_a_photo_is_what_pillow_reads(name, mode, options, tmp_path):
    stored = gradient(SIZE).convert(mode)
    if mode.endswith("A"):
        stored.putalpha(gradient(SIZE).getchannel("G"))
    stored.save(path := readable(tmp_path / name), **options)
    frames = all_frames(source(path, options="duration=0.1"))
    assert [frame.pts for frame in frames] == [index * SECOND // 30 for index in range(3)]
    assert_shows(frames[0], on_white(Image.open(path)), CPU)


@pytest.mark.parametrize("channels", [slice(None), 0])
def test_a_tiff_of_16_bits(channels, tmp_path):
    import cv2

    values = np.asarray(gradient(SIZE))[..., channels]
    stored = values[..., ::-1] if values.ndim == 3 else values
    cv2.imwrite(str(readable(tmp_path / "a.tiff")), stored.astype(np.uint16) * 257)
    [frame] = all_frames(source(tmp_path / "a.tiff"))
    assert_shows(frame, Image.fromarray(values).convert("RGB"), CPU)


@pytest.mark.parametrize("header", [b"P4\n9 9\n", b"P6\n# by hand\n4 4\n65535\n"])
def test_what_gstreamer_would_misread_is_refused(header, tmp_path):
    (tmp_path / "a.pnm").write_bytes(header + bytes(96))
    assert "Save it as PNG" in error_of_file(tmp_path / "a.pnm")


@pytest.mark.parametrize("format", ["yuvj422p", "yuvj444p"])
def test_a_jpeg_as_ffmpeg_samples_it(format, tmp_path):
    need_element("avdec_mjpeg")
    gradient(SIZE).save(tmp_path / "a.png")
    ffmpeg(f"-i a.png -q 2 -pix_fmt {format} a.jpg", tmp_path)
    assert_shows(all_frames(source(tmp_path / "a.jpg"))[0], Image.open(tmp_path / "a.jpg"), CPU)


def test_an_avif_of_10_bits(tmp_path):
    """By OpenCV, as conda-forge's Pillow has no AVIF."""
    import cv2

    need_library(".avif")
    if not cv2.haveImageWriter(".avif"):
        pytest.skip("OpenCV cannot write AVIF")
    values = np.round(np.asarray(gradient(SIZE))[..., ::-1] / 255 * 1023).astype(np.uint16)
    cv2.imwrite(str(tmp_path / "a.avif"), values, [cv2.IMWRITE_AVIF_DEPTH, 10])
    assert_shows(all_frames(source(tmp_path / "a.avif"))[0], gradient(SIZE), CPU)


def test_a_bmp_whose_top_row_comes_first(tmp_path):
    content = bytearray(encoded(ImageOps.flip(gradient(SIZE)), "BMP"))
    struct.pack_into("<i", content, 22, -SIZE[1])
    readable(tmp_path / "a.bmp").write_bytes(content)
    assert_shows(all_frames(source(tmp_path / "a.bmp"))[0], gradient(SIZE), CPU)


@cpu_and_gpu
@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.tiff", "a.avif"])
def test_exif_turns_a_photo_of_any_format(route, name, tmp_path):
    path = readable(tmp_path / name)
    for orientation in range(1, 9):
        gradient(SIZE).save(path, exif=exif_with(orientation), lossless=True, quality=95)
        gradient(SIZE).save(tmp_path / "b.png", exif=exif_with(orientation))
        [frame] = all_frames(source(path, route.backend))
        assert_shows(frame, ImageOps.exif_transpose(Image.open(tmp_path / "b.png")), route)


@pytest.mark.parametrize("place", ["after the pixels", "text", "packed text", "xmp"])
def test_a_pngs_orientation_where_editors_put_it(place, tmp_path):
    exif, info = exif_with(6).tobytes(), PngImagePlugin.PngInfo()
    if place.endswith("text"):
        text = f"\nexif\n{len(exif):8}\n{exif[:9].hex()}\n{exif[9:].hex()}\n"
        info.add_text("Raw profile type exif", text, zip=place != "text")
    elif place == "xmp":
        info.add_itxt("XML:com.adobe.xmp", "<tiff:Orientation>6</tiff:Orientation>")
    content = encoded(gradient(SIZE), "PNG", pnginfo=info)
    if place == "after the pixels":
        chunk = b"eXIf" + exif[6:]
        chunk = struct.pack(f">I{len(chunk)}sI", len(chunk) - 4, chunk, zlib.crc32(chunk))
        content = content[:-12] + chunk + content[-12:]
    (tmp_path / "a.png").write_bytes(content)
    [frame] = all_frames(source(tmp_path / "a.png"))
    assert_shows(frame, gradient(SIZE).transpose(Image.Transpose.ROTATE_270), CPU)


@cpu_and_gpu
@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.gif", "RGB", {}),
        ("a.gif", "RGBA", {"disposal": 2}),
        ("a.png", "RGB", {}),
        ("a.png", "RGBA", {"disposal": [0, 1, 2, 0, 1], "blend": 1}),
        ("a.webp", "RGBA", {"lossless": True}),
    ],
    ids=lambda value: str(value).replace(" ", ""),
)
def test_an_animation_gives_each_frame_at_its_time(route, name, mode, options, tmp_path):
    first, *others = moving(5, mode)
    path, delays = readable(tmp_path / name), [100, 40, 250, 70, 100]
    first.save(path, save_all=True, append_images=others, duration=delays, **options)
    frames = all_frames(source(path, route.backend, "duration=9"))
    assert [frame.pts for frame in frames] == [ms * 10**6 for ms in [0, 100, 140, 390, 460]]
    for frame, picture in zip(frames, ImageSequence.Iterator(Image.open(path)), strict=True):
        assert_shows(frame, on_white(picture), route)


@pytest.mark.parametrize("form", ["bare", "padded", "multipart"])
def test_mjpeg_gives_25_frames_a_second(form, tmp_path):
    pictures = moving(6)
    parts = [encoded(picture, quality=98, subsampling=0) for picture in pictures]
    if form == "multipart":
        need_element("multipartdemux")
        heading = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
        parts = [heading % len(part) + part + b"\r\n" for part in parts]
    (tmp_path / "a.mjpg").write_bytes((b"\0" * 7 * (form == "padded")).join(parts))
    frames = all_frames(source(tmp_path / "a.mjpg"))
    assert [frame.pts for frame in frames] == [index * SECOND // 25 for index in range(6)]
    for frame, picture in zip(frames, pictures, strict=True):
        assert_shows(frame, picture, CPU)


@cpu_and_gpu
def test_mjpeg_that_suits_the_hardware_has_the_same_times(route, tmp_path):
    picture = gradient((256, 160))
    (tmp_path / "a.mjpg").write_bytes(9 * encoded(picture, quality=95))
    frames = all_frames(source(tmp_path / "a.mjpg", route.backend))
    assert [frame.pts for frame in frames] == [index * SECOND // 25 for index in range(9)]
    assert_shows(frames[-1], picture, route)


def test_mjpeg_of_a_still_scene_is_not_taken_for_sound(tmp_path):
    gradient((128, 96)).save(tmp_path / "a.png")
    ffmpeg("-loop 1 -i a.png -frames 5 -q 2 -pix_fmt yuvj420p a.mjpeg", tmp_path)
    assert len(all_frames(source(tmp_path / "a.mjpeg"))) == 5


def test_an_animated_avif(tmp_path):
    need_library(".avif")
    pictures = [gradient(SIZE), ImageOps.mirror(gradient(SIZE)), ImageOps.flip(gradient(SIZE))]
    for index, picture in enumerate(pictures):
        picture.save(tmp_path / f"{index}.png")
    ffmpeg("-r 20 -i %d.png -c:v libaom-av1 -cpu-used 8 -crf 4 -pix_fmt yuv444p a.avif", tmp_path)
    frames = all_frames(source(tmp_path / "a.avif", options="duration=9"))
    assert [frame.pts for frame in frames] == [index * SECOND // 20 for index in range(3)]
    for frame, picture in zip(frames, pictures, strict=True):
        assert_shows(frame, picture, CPU)


@pytest.mark.parametrize("addition", ["other view", "named block", "preview", "video"])
def test_what_a_phone_appends_to_a_photo_is_no_frame(addition, tmp_path):
    photo = gradient(SIZE)
    content = {
        "other view": encoded(photo, "MPO", save_all=True, append_images=moving(1), quality=95),
        "named block": encoded(photo, quality=95, exif=exif_with(1)) + b"DualShot" + encoded(photo),
        "preview": encoded(photo, quality=95) + encoded(gradient((32, 24))),
        "video": encoded(photo, quality=95) + np.random.default_rng(1).bytes(300_000),
    }[addition]
    (tmp_path / "a.jpg").write_bytes(content)
    frames = all_frames(source(tmp_path / "a.jpg", options="duration=0.1"))
    assert len(frames) == 3
    assert_shows(frames[0], photo, CPU)


def claiming_30000_pixels(format):
    content = bytearray(encoded(gradient(SIZE), format, exif=exif_with(1)))
    if format == "JPEG":
        struct.pack_into(">2H", content, content.index(b"\xff\xc0") + 5, 30000, 30000)
    elif format == "TIFF":
        for tag in [256, 257]:
            struct.pack_into("<I", content, content.index(struct.pack("<2H", tag, 4)) + 8, 30000)
    elif format == "WEBP":
        content[24:30] = (29999).to_bytes(3, "little") * 2
    elif format == "AVIF":
        struct.pack_into(">2I", content, content.index(b"ispe") + 8, 30000, 30000)
    elif format == "PPM":
        content = content.replace(b"101 67", b"30000 30000")
    else:
        places = {"PNG": (">2I", 16), "GIF": ("<2H", 6), "BMP": ("<2I", 18), "TGA": ("<2H", 12)}
        form, place = places[format]
        struct.pack_into(form, content, place, 30000, 30000)
    return content


@pytest.mark.parametrize(
    "format", ["JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "PPM", "TGA", "AVIF"]
)
def test_an_oversized_photo_is_refused_from_its_header(format, tmp_path):
    path = readable(tmp_path / f"a.{format.lower()}")
    path.write_bytes(claiming_30000_pixels(format))
    error = error_of_file(path)
    assert str(path) in error
    assert "30000x30000, but the limit is 16384x16384" in error


def test_an_oversized_frame_in_the_middle_of_mjpeg_is_refused(tmp_path):
    (tmp_path / "a.mjpg").write_bytes(3 * encoded(gradient(SIZE)) + claiming_30000_pixels("JPEG"))
    assert "30000x30000, but the limit" in error_of_file(tmp_path / "a.mjpg")


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.webp", "a.tiff"])
def test_a_damaged_picture_file_ends_with_an_error_or_with_frames(name, tmp_path):
    first, *others = moving(3, "RGBA")
    path = readable(tmp_path / name)
    first.save(path, save_all=True, append_images=others, exif=exif_with(6))
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    random = np.random.default_rng(7)
    damaged = [whole[:size] for size in [20, 60, 300, len(whole) // 2, len(whole) - 9]]
    for share in [0.001, 0.01, 0.1]:
        damaged.append(np.where(random.random(len(whole)) < share, whole[::-1], whole))
    for content in damaged:
        path.write_bytes(content.tobytes())
        assert_plays_or_is_named(path)


def test_a_downloaded_photo_comes_upright(tmp_path):
    gradient(SIZE).save(tmp_path / "a.png", exif=exif_with(8))
    with served(tmp_path / "a.png") as uri:
        [frame] = all_frames(source(uri))
    assert_shows(frame, ImageOps.exif_transpose(Image.open(tmp_path / "a.png")), CPU)
