"""The files that cudaremap reads, as people save them and as they break."""

import io
import json
import os
import random
import re
from dataclasses import replace

import numpy as np
import pytest

from support import reference
from support.cameras import (
    BARREL,
    FISHEYE,
    RATIONAL,
    file_storage,
    identity_map,
    kalibr,
    pinhole,
    ros_ini,
    ros_message,
    ros_yaml,
)
from support.cases import assert_within_one_level
from support.frames import Frame
from support.pipelines import SECOND, Pipeline, error_of, process

SOURCE = Frame.noise("GRAY8", *BARREL.size)
WRITERS = {
    "ros-yaml": ros_yaml,
    "ros-json": ros_message,
    "ros-ini": ros_ini,
    "opencv-yaml": lambda fields: file_storage(fields, ".yml"),
    "opencv-xml": lambda fields: file_storage(fields, ".xml"),
    "opencv-json": lambda fields: file_storage(fields, ".json"),
}
each_writer = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
PLAIN = BARREL.unrectified
FOUR = replace(PLAIN, coefficients=PLAIN.coefficients[:4])
YAML, INI = ros_yaml(BARREL.fields()), ros_ini(BARREL.fields())


def changed(camera=BARREL, **changes):
    """None removes a field."""
    return {key: value for key, value in (camera.fields() | changes).items() if value is not None}


def padded(camera, *extra):
    return changed(camera, distortion_coefficients=np.append(camera.coefficients, extra)[None])


class File:
    """A file whose name says nothing of its form, and what the element makes of it."""

    def __init__(self, property, folder):
        self.property = property
        self.path = folder / "données 1"

    def element(self, content, options=""):
        self.path.write_bytes(content.encode() if isinstance(content, str) else content)
        return f'cudaremap backend=cpu {self.property}="{self.path}" {options}'

    def assert_gives(self, content, map, options="", source=SOURCE):
        output = process(self.element(content, options), source)
        assert_within_one_level(output.planes, reference.remap(source, map, "linear"))

    def assert_refused(self, content, cause, options="", source=SOURCE):
        error = error_of(self.element(content, options), source)
        assert error.startswith(f'The {self.property} file "{self.path}" ')
        assert re.search(cause, error), error

    def is_read(self, content, source=SOURCE):
        """Either a frame comes, or an error that names the file."""
        with Pipeline.around(self.element(content)) as pipeline:
            pipeline.push(source)
            pipeline.raw.end("in")
            frame = None
            while not (frame or (errors := pipeline.take("error"))):
                frame = pipeline.raw.pull("out", SECOND // 1000, None)
            pipeline.raw.stop()
            pipeline.take("error")
        assert frame or str(self.path) in errors[0]
        return bool(frame)


@pytest.fixture
def calibration(tmp_path):
    return File("calibration", tmp_path)


@pytest.fixture
def map_file(tmp_path):
    return File("map", tmp_path)


@each_writer
def test_random_calibrations_survive_their_file(calibration, write):
    generator = np.random.default_rng(1)
    for camera in [BARREL, RATIONAL, PLAIN] * 3:
        scale = generator.uniform(0.8, 1.2, 2)
        camera = replace(
            camera,
            matrix=np.diag([*scale, 1]) @ camera.matrix,
            coefficients=camera.coefficients
            * 10 ** generator.uniform(-6, 0)
            * generator.choice([-0.1, 1]),
        )
        calibration.assert_gives(write(camera.fields()), camera.exact_map())


@each_writer
def test_file_as_people_save_it(calibration, write):
    text = write(BARREL.fields())
    extras = {"note": "K: 5 # of 7", "errors": np.array([[np.nan, -np.inf]]), "board_width": 9}
    for content in [
        text.replace("\n", "\r\n"),
        text.replace("\n", "\r"),
        text.replace("\n", "  \n\n"),
        text.replace(" ", "\N{NO-BREAK SPACE}"),
        text.rstrip(),
        text.encode("utf-8-sig"),
        text.encode("utf-16"),
        re.sub(
            r"\b(camera|distortion|image|width|data|plumb|K)", lambda word: word[0].swapcase(), text
        ),
        write(extras | BARREL.fields()),
        write(dict(reversed(BARREL.fields().items()))),
        write(changed(distortion_coefficients=BARREL.coefficients[:, None])),
        write(changed(projection_matrix=BARREL.view.copy())),
        write(changed(image_width=96.0, distortion_model=None)),
        write(padded(BARREL, *[0] * 7)),
        write(padded(BARREL, *[0] * 9)),
    ]:
        calibration.assert_gives(content, BARREL.exact_map())


K, D = PLAIN.matrix.tolist(), PLAIN.coefficients.tolist()
MESSAGE = json.loads(ros_message(BARREL.fields()))
ECHO = ros_yaml({key.lower(): value for key, value in MESSAGE.items()})
OTHER_FORMS = {
    "comments": ("# one\n" + YAML.replace("\n", " # 2 [\n"), BARREL),
    "old-opencv-header": ("%YAML:1.0\n" + YAML, BARREL),
    "appended": (YAML.replace("rectification_m", "...\n---\nrectification_m"), BARREL),
    "topic-echo": (f"{ECHO}roi:\n  x_offset: 0\n  width: 0\n---\n" * 2, BARREL),
    "python-json": (json.dumps({"mtx": K, "dist": [D], "image_size": [96, 72]}), PLAIN),
    "camel-case": (ros_yaml({"cameraMatrix": K, "distCoeffs": D}), PLAIN),
    "section": (json.dumps({"intrinsics": {"K": K, "D": D}, "width": 96, "height": 72}), PLAIN),
    "aliases": (f"a: &k {K}\nb: &d {{D: {D}}}\nc: {{K: *k, <<: *d}}", PLAIN),
    "merged-list": (f"a: &d {{D: {D}}}\nc: {{K: {K}, <<: [{{e: 1}}, *d]}}", PLAIN),
    "pose": (json.dumps({"K": K, "D": D, "R": MESSAGE["R"], "T": [1, 0, 0]}), PLAIN),
    "pose-with-tvec": (json.dumps({"K": K, "D": D, "R": MESSAGE["R"], "tvec": [1, 0, 0]}), PLAIN),
    "time-stamp": (json.dumps(MESSAGE | {"t": 1699999.5}), BARREL),
    "board-size": (json.dumps({"K": K, "D": D, "width": 8, "height": 6, "DIM": [96, 72]}), PLAIN),
    "size-by-name": (
        json.dumps({"K": K, "D": D, "resolution": {"width": 96, "height": 72}}),
        PLAIN,
    ),
    "flow-yaml": (f"{{camera_matrix: {K}, dist_coeff: {D}}}", PLAIN),
    "python-dict": (repr({"mtx": K, "dist": D}), PLAIN),
    "opencv-flow-map": ("%YAML:1.0\n---\nboard: { type:chess, size:[ 9, 6 ] }\n" + YAML, BARREL),
    "unset-matrices": (json.dumps(MESSAGE | {"R": [0] * 9, "P": [0] * 12}), PLAIN),
    "quoted-numbers": (json.dumps({"K": K, "D": [f"{value:+E}" for value in D]}), PLAIN),
    "ini-comments": ("; one\n" + INI.replace("\n", " ; 2\n# [3]\n"), BARREL),
    "ini-one-line": (INI.replace("width\n", "width = ").replace("tion\n", "tion\t"), BARREL),
    "ini-externals": (f"[externals]\nrotation\n1 2 3\nby = me\n{INI}", BARREL),
    "xml-comment": (
        file_storage(BARREL.fields(), ".xml").replace(" 0. 0. 1.", " 0.<!-- last -->0. 1."),
        BARREL,
    ),
    "fisheye-flag": (
        file_storage(changed(FISHEYE, distortion_model=None, fisheye_model=1), ".xml"),
        FISHEYE,
    ),
    "fisheye-flag-off": (ros_yaml(changed(FOUR, distortion_model=None, fisheye_model=0)), FOUR),
    "fisheye-padded": (ros_yaml(padded(FISHEYE, 0)), FISHEYE),
    **{
        name: (ros_yaml(changed(camera, distortion_model=name)), camera)
        for camera, names in [
            (FISHEYE, ["equi", "Fisheye", "Kannala-Brandt"]),
            (FOUR, ["radtan", "radial-tangential", "Plumb Bob"]),
            (replace(BARREL, coefficients=np.zeros(4)), ["none"]),
        ]
        for name in names
    },
}


@pytest.mark.parametrize(("content", "camera"), OTHER_FORMS.values(), ids=OTHER_FORMS)
def test_other_forms(calibration, content, camera):
    calibration.assert_gives(content, camera.exact_map())


def test_camera_picks_by_name_or_position(calibration):
    rig = kalibr(FOUR, FISHEYE)
    calibration.assert_gives(rig, FOUR.exact_map())
    for name in "cam1", "CAM1", "1":
        calibration.assert_gives(rig, FISHEYE.unrectified.exact_map(), f"camera={name}")
    calibration.assert_refused(rig, 'no camera "cam2".*cam0, cam1', "camera=cam2")

    stereo = ros_ini(BARREL.fields(), "left") + ros_ini(RATIONAL.fields(), "right")
    calibration.assert_gives(stereo, RATIONAL.exact_map(), "camera=right")
    single = ros_yaml(changed(camera_name="left"))
    calibration.assert_gives(single, BARREL.exact_map(), "camera=left")
    calibration.assert_refused(single, 'no camera "right".*left', "camera=right")


@each_writer
def test_four_coefficients_need_a_model(calibration, write):
    text = write(changed(FISHEYE, distortion_model=None))
    calibration.assert_refused(text, "lens-model=radial-tangential.*lens-model=equidistant")
    for model in "radial-tangential", "equidistant":
        map = replace(FISHEYE, model=model).exact_map()
        calibration.assert_gives(text, map, f"lens-model={model}")


@each_writer
@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (changed(camera_matrix=None), "no camera matrix"),
        (changed(distortion_coefficients=None), "no distortion coefficients"),
        (changed(image_height=None), 'Add "image_height"'),
        (changed(image_width=0), "no valid size"),
        (changed(image_width=96.5), "no valid size"),
        (changed(image_width=128), "is for 128x72, but the frames are 96x72"),
        (changed(camera_matrix=pinhole(np.nan, 70, 48, 36)), '(?i)nan" in .*not a finite number'),
        (padded(FOUR, np.nan), '(?i)nan" in .*not a finite number'),
        (padded(FOUR, -np.inf), "(?i)inf.*not a finite number"),
        (changed(camera_matrix=np.zeros((3, 3))), "focal length"),
        (changed(camera_matrix=BARREL.matrix.T.copy()), "transposed"),
        (changed(camera_matrix=BARREL.matrix[:2]), "has 6 numbers.*Give it 9"),
        (changed(projection_matrix=np.eye(4)), "has 16 numbers.*12 or 9"),
        (changed(projection_matrix=pinhole(1e-200, 1e-200, 0, 0)), "cannot be inverted"),
        (changed(rectification_matrix=np.ones((3, 3))), "flattens"),
        (padded(BARREL, 0.1), "has 6 coefficients.*4, 5 or 8"),
        (padded(RATIONAL, 0, 0.01, 0, 0), "has 12 coefficients.*thin prism"),
        (padded(RATIONAL, 0, 0, 0, 0, 0, 0.01), "has 14 coefficients.*tilt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_field(calibration, write, fields, cause):
    calibration.assert_refused(write(fields), cause)


def laughs(first):
    levels = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    return "\n".join([f"a0: &a0 {first}", *levels])


BAD_FILES = {
    "empty": (" \n# nothing\n", "is empty"),
    "binary": (b"\xff\xd8\xff\xe0\0\x10JFIF", "not UTF-8"),
    "prose": ("Dear camera", "no camera matrix"),
    "too-large": (YAML + "#" * (4 << 20), "limit of 4 MiB"),
    "deep-yaml": ("a: " + "[" * 5000, "32 levels"),
    "deep-json": ('{"a":' * 100_000, "32 levels"),
    "deep-xml": ("<a>" * 100_000 + "</a>" * 100_000, "32 levels"),
    "many-entries": pytest.param(
        '{"a":[' + "1," * 500_000 + "1]}", "500000 entries", marks=pytest.mark.heavy
    ),
    "many-aliases": (laughs("x"), "expands past the limit"),
    "long-aliases": (laughs("x" * 10_000), "expands past the limit"),
    "own-alias": ("a: &a [*a]", "alias must refer to a complete value"),
    "stray-comma": (",", "not valid YAML"),
    "cut-yaml": (YAML[:-9], f"not valid YAML.*line {len(YAML.splitlines())}"),
    "tabs": (YAML.replace("  ", "\t"), "spaces instead of tabs"),
    "cut-json": (ros_message(BARREL.fields())[:-9], "not valid JSON.*line"),
    "cut-xml": (file_storage(BARREL.fields(), ".xml")[:-30], "not valid XML.*line"),
    "ini-heading": (INI.replace("left]", "left"), 'no "]"'),
    "ini-lost-key": (INI.replace("camera matrix\n", ""), '"71.3" under no key'),
    "decimal-comma": (INI.replace("71.3", "71,3"), '"71,3" in "camera matrix"'),
    "lost-number": (YAML.replace("0.004, ", ""), "4 numbers.*1 rows and 5 columns"),
    "null": (json.dumps({"K": K, "D": [None, *D[1:]]}), 'empty entry in "D"'),
    "named-numbers": (json.dumps({"K": K, "D": {"k1": 0.1}}), '"k1" in "D"'),
    "twice": (YAML + "Image_Width: 48", '"Image_Width" twice'),
    "region": (f"{ECHO}roi: {{x_offset: 8, width: 48, height: 36}}", '"roi" that crops'),
    "omni": (kalibr(FOUR).replace("pinhole", "omni"), 'camera model "omni"'),
    "double-sphere": (kalibr(FOUR).replace("pinhole", "ds"), 'camera model "ds"'),
    "fov": (kalibr(FOUR).replace("radtan", "fov"), 'distortion model "fov"'),
    "intrinsics": (kalibr(FOUR).replace("71.3, ", ""), "3 numbers.*fx, fy, cx and cy"),
    "fisheye-of-five": (ros_yaml(padded(FISHEYE, 0.1)), "5 coefficients.*equidistant.*4"),
    "flag": (ros_yaml(changed(distortion_model=None, fisheye_model="maybe")), "Write 1 or 0"),
}


@pytest.mark.parametrize(("content", "cause"), BAD_FILES.values(), ids=BAD_FILES)
def test_bad_file(calibration, content, cause):
    calibration.assert_refused(content, cause)


def test_size_may_be_rounded_but_not_unknown_and_different(calibration):
    wide = replace(BARREL, size=(1920, 1080))
    assert calibration.is_read(ros_yaml(wide.fields()), Frame.noise("GRAY8", 214, 120))
    cause = "is for 1920x1080, but the frames are 240x138"
    calibration.assert_refused(
        ros_yaml(wide.fields()), cause, source=Frame.noise("GRAY8", 240, 138)
    )

    sizeless = ros_yaml(changed(image_width=None, image_height=None))
    calibration.assert_gives(sizeless, BARREL.exact_map())
    cause = 'no image size.*192x144.*"image_width"'
    calibration.assert_refused(sizeless, cause, source=Frame.noise("GRAY8", 192, 144))


@pytest.mark.parametrize("property", ["calibration", "map"])
def test_unreadable_file_fails_before_any_frame(tmp_path, property):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "empty").touch()
    for path in tmp_path / "absent", tmp_path, tmp_path / "pipe", tmp_path / "empty":
        with Pipeline.around(f"cudaremap backend=cpu {property}={path}") as pipeline:
            assert f'The {property} file "{path}"' in pipeline.error()


def damaged(content, generator, reach=None):
    pieces = [b"", b"\n", b" ", b"-", b"9e999", b"0", b"\0", *re.findall(b".", b"[]{}()<>,:'\"#&*")]
    start = generator.randrange(reach or len(content))
    end = generator.choice([start, start + 1, start + 1, start + 20, len(content)])
    return content[:start] + generator.choice(pieces) + content[end:]


@each_writer
def test_damaged_calibration_gives_a_frame_or_an_error(calibration, write):
    generator = random.Random(2)
    content = write(BARREL.fields()).encode()
    assert {calibration.is_read(damaged(content, generator)) for _ in range(100)} == {False, True}


MAP = BARREL.exact_map().astype(np.float32)


def npy(array, version=None, save=np.lib.format.write_array):
    stream = io.BytesIO()
    save(stream, array, *([version] if version else []))
    return stream.getvalue()


@pytest.mark.parametrize("type", ["<f4", ">f4", "<f8", ">f8"])
@pytest.mark.parametrize("order", "CF")
def test_random_maps_survive_their_file(map_file, type, order):
    generator = np.random.default_rng(3)
    for version in 1, 2, 3:
        width, height = generator.integers(1, 40, 2).tolist()
        map = identity_map(width, height) + generator.normal(0, 2, (height, width, 2))
        content = npy(map.astype(type, order=order), (version, 0))
        map_file.assert_gives(content, map, source=Frame.noise("GRAY8", width, height))


def with_header(header):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + MAP.tobytes()


def test_map_header_of_another_writer(map_file):
    header = '{"shape":(72L,96L,2L,),"fortran_order":False,"descr":"<f4"}\n'
    map_file.assert_gives(with_header(header), MAP)


BAD_MAPS = {
    "other-size": (npy(MAP[:36, :48]), "is for 48x36, but the frames are 96x72"),
    "transposed": (npy(MAP.transpose(1, 0, 2)), "is for 72x96, but the frames are 96x72"),
    "one-axis": (npy(MAP[..., 0]), r"shape \(72, 96\), not \(height, width, 2\)"),
    "axes-first": (npy(MAP.transpose(2, 0, 1)), r"shape \(2, 72, 96\).*dstack"),
    "no-pixels": (npy(MAP[:0]), "1 to 16384"),
    "huge": (
        with_header(f"{{'descr': '<f8', 'fortran_order': False, 'shape': ({2**64 + 72}, 96, 2)}}"),
        "1 to 16384",
    ),
    "fixed-point": (npy(MAP.astype(np.int16)), '"<i2".*float32 or float64'),
    "half": (npy(MAP.astype(np.float16)), '"<f2"'),
    "pickled": (npy(np.array([{}])), r'"\|O"'),
    "records": (npy(np.zeros((72, 96), "f4,f4")), 'no valid "descr"'),
    "archive": (npy(MAP, save=np.savez), "not a .npy file"),
    "cut-values": (npy(MAP)[:-1], "cut short"),
    "cut-header": (npy(MAP)[:40], "header that is cut short"),
    "long-header": (b"\x93NUMPY\2\0\xff\xff\xff\xff" + b" " * 70_000, "limit of 64 KiB"),
    "version": (npy(MAP).replace(b"NUMPY\1", b"NUMPY\4"), "version 4"),
}


@pytest.mark.parametrize(("content", "cause"), BAD_MAPS.values(), ids=BAD_MAPS)
def test_bad_map(map_file, content, cause):
    map_file.assert_refused(content, cause)


def test_map_is_refused_when_the_frames_change_size(map_file):
    with Pipeline.around(map_file.element(npy(MAP))) as pipeline:
        pipeline.process(SOURCE)
        pipeline.push(Frame.noise("GRAY8", 192, 144))
        assert "is for 96x72, but the frames are 192x144" in pipeline.error()


def test_damaged_map_gives_a_frame_or_an_error(map_file):
    generator = random.Random(4)
    outcomes = {map_file.is_read(damaged(npy(MAP), generator, 128)) for _ in range(200)}
    assert outcomes == {False, True}
