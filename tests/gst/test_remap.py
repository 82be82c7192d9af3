"""The pictures and boxes that cudaremap makes."""

import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from support import reference
from support.cameras import BARREL, FISHEYE, RATIONAL, Camera, identity_map, kalibr, pinhole
from support.cases import (
    a_frame_of_each_size,
    assert_same_pixels,
    assert_within_one_level,
    frames_in_every_layout,
    in_every_layout,
)
from support.frames import Frame
from support.pipelines import (
    SECOND,
    Pipeline,
    cpu_and_gpu,
    each_route,
    each_route_and_format,
    error_of,
    process,
)

SOURCE = Frame.noise("RGBA", *BARREL.size)
each_camera = pytest.mark.parametrize(
    "camera", [BARREL, RATIONAL, FISHEYE], ids=lambda camera: camera.model
)


def assert_remapped(output, source, map, interpolation="linear"):
    expected = reference.remap(source, map, interpolation)
    assert_within_one_level(output.planes, expected, source.caps)


def saved(path, map):
    np.save(path, map)
    return path


def swirl(width, height):
    """It reaches past every edge."""
    x, y = identity_map(width, height).transpose(2, 0, 1)
    map = np.dstack([1.1 * x - 3.3 + 2 * np.sin(y / 5), 1.2 * y - 2.7 + 2 * np.cos(x / 7)])
    return map.astype(np.float32)


@pytest.mark.parametrize("interpolation", ["linear", "nearest"])
@each_route_and_format
def test_lens_equals_its_definition(tmp_path, route, format, interpolation):
    cameras = BARREL, RATIONAL, FISHEYE
    pictures = a_frame_of_each_size(format, [camera.size for camera in cameras])
    for camera, picture in zip(cameras, pictures, strict=True):
        expected = reference.warp(picture, camera.source_of, interpolation)
        path = camera.save(tmp_path / "camera.yaml")
        element = route.element("remap", calibration=path, interpolation=interpolation)
        with Pipeline.around(element, route.memory) as pipeline:
            for source in in_every_layout(picture):
                assert_within_one_level(pipeline.process(source).planes, expected, source.caps)


@pytest.mark.parametrize("interpolation", ["linear", "nearest"])
@each_route_and_format
def test_map_equals_its_definition(tmp_path, route, format, interpolation):
    map = swirl(67, 35)
    map[5, 7:11] = [[np.nan, 3], [4, np.inf], [-np.inf, 0], [3e38, -3e38]]
    path = saved(tmp_path / "map.npy", map)
    element = route.element("remap", map=path, interpolation=interpolation)
    with Pipeline.around(element, route.memory) as pipeline:
        for source in frames_in_every_layout(format, [(67, 35)]):
            assert_remapped(pipeline.process(source), source, map, interpolation)


ROS = ["camera_matrix", "distortion_coefficients", "rectification_matrix", "projection_matrix"]
ROS_INI = ["camera matrix", "distortion", "rectification", "projection"]
ROS_JSON = ['"K"', '"D"', '"R"', '"P"']
KALIBR = ["intrinsics", "distortion_coeffs"]
# Each file, its camera, size and model, its number of coefficients, and the keys that it has.
REAL_FILES = [
    ("kalibr_camchain.yaml", "cam0", (1280, 1024), "equidistant", 4, KALIBR),
    ("kalibr_camchain.yaml", "cam1", (352, 287), "radtan", 4, KALIBR),
    ("opencv_filestorage.xml", "", (640, 480), "radtan", 5, ROS[:2]),
    ("opencv_left_intrinsics.yml", "", (640, 480), "radtan", 5, ROS[:2]),
    ("ros_equidistant.yaml", "", (752, 480), "equidistant", 4, ROS),
    ("ros_legacy.ini", "", (640, 480), "radtan", 5, ROS_INI),
    ("ros_plumb_bob.yaml", "", (640, 480), "radtan", 5, ROS),
    ("ros_plumb_bob_no_projection.yaml", "", (752, 480), "radtan", 5, ROS[:2]),
    ("ros_rational_polynomial.json", "", (1920, 1200), "radtan", 8, ROS_JSON),
    ("ros_rational_polynomial_derived.yaml", "", (1920, 1200), "radtan", 8, ROS),
]


def camera_in(text, size, model, count, keys):
    """Takes the numbers that follow each key, and so shares no parser with the element."""

    def numbers(key):
        rest = text.lower().split(key.lower(), 1)[1]
        words = re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", rest.split("data", 1)[-1])
        return np.array(words[:12], np.float64)

    matrix, coefficients, *rest = map(numbers, keys)
    matrix = pinhole(*matrix[:4]) if keys == KALIBR else matrix[:9].reshape(3, 3)
    rectified = [rest[0][:9].reshape(3, 3), rest[1].reshape(3, 4)] if rest else []
    return Camera(size, model, matrix, coefficients[:count], *rectified)


@cpu_and_gpu
@pytest.mark.parametrize("case", REAL_FILES, ids=lambda case: case[0] + case[1])
@pytest.mark.heavy
def test_real_file_gives_opencvs_picture(data, route, case):
    file, name, size, *lens = case
    path = data / "calibration" / file
    text = path.read_text()
    map = camera_in(text[text.index(name) :], size, *lens).opencv_map()
    photo = cv2.resize(cv2.imread(str(data / "calibration" / "opencv_left01.jpg")), size)
    element = route.element("remap", calibration=path, camera=f'"{name}"')
    output = process(element, Frame.of("BGR", [photo]), route.memory).planes[0]

    errors = abs(output.astype(int) - cv2.remap(photo, map, None, cv2.INTER_LINEAR))
    errors = errors[((map > 2) & (map < np.subtract(size, 3))).all(axis=2)]
    print(f"{file} {name}: mean error {errors.mean():.3f}, largest {errors.max()}")
    assert errors.size > photo.size / 3, "little but the black border was compared"
    assert errors.mean() < 0.5


def bend_of_rows(picture):
    """The farthest that a corner of the chessboard is from the line through its row, in pixels."""
    found, corners = cv2.findChessboardCorners(picture, (9, 6))
    assert found
    until = (cv2.TERM_CRITERIA_COUNT, 30, 0)
    rows = cv2.cornerSubPix(picture, corners, (5, 5), (-1, -1), until).reshape(6, 9, 2)
    rows = rows - rows.mean(axis=1, keepdims=True)
    return max(abs(row @ np.linalg.svd(row)[2][1]).max() for row in rows)


@cpu_and_gpu
@pytest.mark.parametrize("name", ["opencv_left01.jpg", "opencv_left03.jpg"])
def test_chessboard_rows_come_out_straight(data, route, name):
    photo = cv2.imread(str(data / "calibration" / name))
    path = data / "calibration/opencv_left_intrinsics.yml"
    output = process(
        route.element("remap", calibration=path), Frame.of("BGR", [photo]), route.memory
    )
    camera = camera_in(path.read_text(), (640, 480), "radtan", 5, ROS[:2])
    pictures = photo, output.planes[0], cv2.undistort(photo, camera.matrix, camera.coefficients)
    before, after, opencv = (bend_of_rows(picture[..., 1].copy()) for picture in pictures)
    print(f"{name}: rows bend by {before:.2f} pixels before, and {after:.2f} after")
    assert before > 1.5
    assert after < min(opencv + 0.02, 0.5)


@cpu_and_gpu
@pytest.mark.parametrize(
    "camera",
    [
        BARREL.unrectified,
        RATIONAL.unrectified,
        replace(BARREL.unrectified, coefficients=np.array([0.2, -0.02, 0, 0.01, 0])),
        replace(BARREL.unrectified, coefficients=np.array([-0.1, 0.1, 0, 0, -3])),
        FISHEYE,
        replace(FISHEYE, size=(95, 71)),
    ],
    ids=["barrel", "rational", "pincushion", "folded", "fisheye", "odd-fisheye"],
)
def test_balance_follows_opencv_and_its_controller(tmp_path, route, camera):
    source = Frame.noise("RGBA", *camera.size)
    element = route.element("remap", calibration=camera.save(tmp_path / "camera.yaml"))
    with Pipeline.around(f"{element} name=lens", route.memory) as pipeline:
        pipeline.raw.control("lens", "balance", {0: 0, SECOND: 1})
        for balance in 0, 0.25, 1:
            output = pipeline.process(source, int(balance * SECOND))
            assert_remapped(output, source, camera.balanced(balance).exact_map())


@cpu_and_gpu
def test_balance_keeps_the_rectification_and_frames_its_view(tmp_path, route):
    white = Frame.of("RGB", [np.full((72, 96, 3), 255)])
    element = route.element("remap", calibration=BARREL.save(tmp_path / "camera.yaml"))
    assert process(f"{element} balance=0", white, route.memory).planes[0].min() > 240

    # OpenCV's rule for 1: the frame's outline, at nine points a side, just fits.
    grid = identity_map(9, 9) * [95 / 8, 71 / 8]
    outline = np.concatenate([grid[0], grid[-1], grid[:, 0], grid[:, -1]])[:, None]
    rays = cv2.undistortPoints(outline, BARREL.matrix, BARREL.coefficients, R=BARREL.rotation)
    low, high = rays.reshape(-1, 2).min(axis=0), rays.reshape(-1, 2).max(axis=0)
    focal = [95, 71] / (high - low)
    widest = replace(BARREL, projection=pinhole(*focal, *(-focal * low)))
    output = process(f"{element} balance=1", SOURCE, route.memory)
    assert_remapped(output, SOURCE, widest.exact_map())


def test_balance_refuses_a_view_of_over_180_degrees(tmp_path):
    camera = replace(FISHEYE, matrix=pinhole(25, 25, 48, 36), coefficients=np.zeros(4))
    element = f"cudaremap backend=cpu calibration={camera.save(tmp_path / 'wide.yaml')}"
    assert_remapped(process(element, SOURCE), SOURCE, camera.exact_map())
    assert re.search("wide.yaml.*180 degrees.*`balance`", error_of(f"{element} balance=0", SOURCE))


@cpu_and_gpu
@each_camera
def test_calibration_scales_with_the_stream(tmp_path, route, camera):
    """At a third of the size, a pixel's centre is that of the middle one of the nine it covers."""
    large = camera.exact_map()
    thrice = replace(
        camera,
        size=(288, 216),
        matrix=pinhole(3, 3, 1, 1) @ camera.matrix,
        projection=pinhole(3, 3, 1, 1) @ camera.projection,
    )
    element = route.element("remap", calibration=camera.save(tmp_path / "camera.yaml"))
    with Pipeline.around(element, route.memory) as pipeline:
        for map in large, (large[1::3, 1::3] - 1) / 3, thrice.exact_map(), large:
            source = Frame.noise("Y444", map.shape[1], map.shape[0])
            assert_remapped(pipeline.process(source), source, map)


@each_route
def test_every_property_changes_while_playing(tmp_path, route):
    short = replace(BARREL.unrectified, coefficients=BARREL.coefficients[:4])
    fisheye = FISHEYE.unrectified
    rig = tmp_path / "rig.yaml"
    rig.write_text(kalibr(short, fisheye))
    maps = swirl(96, 72), swirl(96, 72)[::-1]
    first, second = (saved(tmp_path / f"{index}.npy", map) for index, map in enumerate(maps))
    steps = [
        ({}, BARREL.exact_map()),
        ({"calibration": rig}, short.exact_map()),
        ({"camera": "cam1"}, fisheye.exact_map()),
        ({"balance": 0.5}, fisheye.balanced(0.5).exact_map()),
        (
            {"balance": -1, "lens-model": "radial-tangential"},
            replace(fisheye, model="radtan").exact_map(),
        ),
        ({"calibration": "", "map": first}, maps[0]),
        ({"map": second}, maps[1]),
        ({"map": "", "calibration": rig, "camera": "0"}, short.exact_map()),
        ({"calibration": "", "map": second}, maps[1]),
    ]
    element = route.element("remap", calibration=BARREL.save(tmp_path / "camera.yaml"))
    with Pipeline.around(f"{element} name=lens", route.memory) as pipeline:
        for changes, map in steps:
            for name, value in changes.items():
                pipeline.raw.set("lens", name, str(value))
            assert_remapped(pipeline.process(SOURCE), SOURCE, map)
        pipeline.raw.set("lens", "interpolation", "nearest")
        assert_remapped(pipeline.process(SOURCE), SOURCE, maps[1], "nearest")
        pipeline.raw.set("lens", "map", str(tmp_path / "absent.npy"))
        pipeline.push(SOURCE)
        assert "absent.npy" in pipeline.error()


@cpu_and_gpu
@pytest.mark.parametrize("property", ["calibration", "map"])
def test_what_is_packed_follows_the_format_and_every_property(tmp_path, route, property):
    """Most other tests' lenses and maps bend too sharply to be packed."""
    cameras = [
        Camera(
            (320, 192), "radtan", pinhole(focal, focal, 161, 95), np.array([-0.2, 0.05, 0, 0, 0])
        )
        for focal in (400, 330)
    ]
    maps = [camera.exact_map().astype(np.float32) for camera in cameras]
    paths = [
        saved(tmp_path / f"{index}.npy", maps[index])
        if property == "map"
        else cameras[index].save(tmp_path / f"{index}.yaml")
        for index in range(2)
    ]
    steps = [
        ({}, "RGBA", cameras[0]),
        ({}, "NV12", cameras[0]),
        ({}, "RGBA", cameras[0]),
        ({property: paths[1]}, "RGBA", cameras[1]),
        ({"interpolation": "nearest"}, "RGBA", cameras[1]),
    ]
    if property == "calibration":
        steps += [({"interpolation": "linear", "balance": 1}, "RGBA", cameras[1].balanced(1))] * 2
    element = route.element("remap", **{property: paths[0]})
    with Pipeline.around(f"{element} name=lens", route.memory) as pipeline:
        for changes, format, camera in steps:
            for name, value in changes.items():
                pipeline.raw.set("lens", name, str(value))
            source, map = Frame.noise(format, 320, 192), camera.exact_map()
            map = map.astype(np.float32) if property == "map" else map
            interpolation = changes.get("interpolation", "linear")
            assert_remapped(pipeline.process(source), source, map, interpolation)


@cpu_and_gpu
@pytest.mark.parametrize("property", ["calibration", "map"])
def test_file_is_not_read_again_until_its_property_changes(tmp_path, route, property):
    path = tmp_path / "file.npy"
    saved(path, swirl(96, 72)) if property == "map" else BARREL.save(path)
    element = route.element("remap", **{property: path})
    with Pipeline.around(f"{element} name=lens", route.memory) as pipeline:
        first = pipeline.process(SOURCE)
        path.unlink()
        pipeline.raw.set("lens", "balance", "-0.5")
        assert_same_pixels(pipeline.process(SOURCE), first)


def test_needs_one_of_calibration_and_map(tmp_path):
    assert "Set `calibration`" in error_of("cudaremap backend=cpu")
    calibration, map = BARREL.save(tmp_path / "a.yaml"), saved(tmp_path / "a.npy", swirl(96, 72))
    assert "Both" in error_of(f"cudaremap backend=cpu calibration={calibration} map={map}", SOURCE)
