"""The files that cudaremap reads, as people save them and as they break."""

import gzip
import io
import json
import os
import pickle
import random
import re
import tarfile
import zipfile
from dataclasses import replace

import cv2
import numpy as np
import pytest
import scipy.io
import yaml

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


def saved_by(save, *values, **named):
    stream = io.BytesIO()
    save(stream, *values, **named)
    return stream.getvalue()


def as_json(fields):
    return json.dumps(fields, default=np.ndarray.tolist)


def npz(fields):
    return saved_by(np.savez, **fields)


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
        f"```yaml\n{text}\n```\n",
        gzip.compress(text.encode()),
        gzip.compress(text[:99].encode()) + gzip.compress(text[99:].encode()),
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
    "autoware": (
        file_storage({"CameraExtrinsicMat": np.eye(4), "CameraMat": PLAIN.matrix}, ".yml")
        + f"DistCoeff: {D[:4]}\nImageSize: [96, 72]\nDistModel: plumb_bob\n",
        FOUR,
    ),
    "product-name": (json.dumps({"K": K, "D": D, "camera_model": "Fisheye Pro 3"}), PLAIN),
    "python-tuple": (yaml.dump({"K": K, "D": D, "size": (1, 2)}), PLAIN),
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


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(calibration, save):
    others = {
        "ret": 0.3,
        "map_x": np.zeros((1200, 1000), np.float32),
        "rvecs": np.array([np.zeros(3), None], object),
        "records": np.zeros(2, "f4,i4"),
        "nothing": np.zeros((0, 3), order="F"),
        "note": "grün",
    }
    calibration.assert_gives(saved_by(save, mtx=K, dist=[D], **others), PLAIN.exact_map())
    for camera in BARREL, RATIONAL, FISHEYE:
        for type, order in ("<f8", "C"), (">f8", "F"), ("<f4", "F"):
            fields = {
                key: value.astype(type, order=order) if isinstance(value, np.ndarray) else value
                for key, value in camera.fields().items()
            }
            calibration.assert_gives(saved_by(save, **fields), camera.exact_map())
    fisheye = {"K": K, "D": FISHEYE.coefficients, "DIM": np.int16([96, 72]), "fisheye": True}
    calibration.assert_gives(saved_by(save, **fisheye), FISHEYE.unrectified.exact_map())


def test_gzip_as_opencv_writes_it(calibration, tmp_path):
    storage = cv2.FileStorage(str(tmp_path / "a.xml.gz"), cv2.FILE_STORAGE_WRITE)
    for key, value in BARREL.fields().items():
        storage.write(key, value)
    storage.release()
    calibration.assert_gives((tmp_path / "a.xml.gz").read_bytes(), BARREL.exact_map())


RIGHT = replace(RATIONAL, matrix=pinhole(64, 65, 50, 33), rectification=BARREL.rotation.T.copy())


@pytest.mark.parametrize("write", [WRITERS["opencv-yaml"], WRITERS["opencv-xml"], as_json, npz])
@pytest.mark.parametrize(
    ("keys", "sides", "name"),
    [
        ("M{} D{} R{} P{}", "12", "M2"),
        ("K{} D{} R{} P{}", "01", "K1"),
        ("cameraMatrix{} distCoeffs{} R{} P{}", "LR", "right"),
        ("mtx_{} dist_{} R_{} P_{}", "lr", "right"),
        ("{}_camera_matrix {}_distortion {}_R {}_P", ["left", "right"], "right"),
        ("K_{} D_{} R_{} P_{}", ["left", "right"], "right"),
    ],
)
def test_stereo_keys(calibration, write, keys, sides, name):
    def rig(count):
        fields = {"R": RIGHT.rotation, "T": np.ones((3, 1)), "image_width": 96, "image_height": 72}
        for side, camera in zip(sides[::-1], [RIGHT, BARREL], strict=True):
            values = camera.matrix, camera.coefficients[None], camera.rotation, camera.projection
            fields |= zip(keys.replace("{}", side).split()[:count], values, strict=False)
        return write(fields)

    calibration.assert_gives(rig(2), PLAIN.exact_map())
    calibration.assert_gives(rig(2), RIGHT.unrectified.exact_map(), "camera=1")
    calibration.assert_gives(rig(4), RIGHT.exact_map(), f"camera={name}")
    calibration.assert_refused(rig(4), f'no camera "2".*, {name}', "camera=2")
    calibration.assert_refused(rig(2), "is for 96x72", source=Frame.noise("GRAY8", 96, 96))


def test_matlab(calibration):
    """As cameraIntrinsicsToOpenCV converts them."""
    k1, k2, p1, p2, k3 = D
    matrix = PLAIN.matrix + np.outer([1, 1, 0], [0, 0, 1])
    lens = {"RadialDistortion": [k1, k2, k3], "TangentialDistortion": [p1, p2]}
    parts = {"FocalLength": np.diag(matrix)[:2], "PrincipalPoint": matrix[:2, 2]}
    for keys in {"K": matrix}, {"IntrinsicMatrix": matrix.T} | parts, parts:
        for size in [72, 96], []:
            calibration.assert_gives(as_json(keys | lens | {"ImageSize": size}), PLAIN.exact_map())

    second = lens | {"K": matrix, "RadialDistortion": [k1, k2], "ImageSize": [72, 96]}
    rig = as_json({"CameraParameters1": lens | parts, "CameraParameters2": second})
    calibration.assert_gives(rig, FOUR.exact_map(), "camera=CameraParameters2")
    calibration.assert_refused(as_json(second | {"ImageSize": [96, 72]}), "is for 72x96")
    calibration.assert_refused(as_json(second | {"RadialDistortion": [k1]}), "first 2 or 3")


def test_model_under_another_key(calibration):
    lens = {"K": K, "D": [*FISHEYE.coefficients, 0]}
    for fields in [
        lens | {"camera_model": "fisheye"},
        lens | {"model": "OPENCV_FISHEYE"},
        lens | {"lensModel": "Kannala-Brandt"},
        lens | {"camera_model": "pinhole", "distortion_type": "equidistant"},
        lens | {"type": "opencv", "projection": "fisheye"},
        lens | {"is_fisheye": True},
        lens | {"camera": {"type": "KannalaBrandt8"}},
        {"K": K, "distortion": {"type": "kb4", "data": lens["D"]}},
        {"distortion_model": "equidistant", "left": lens},
        {"model": "fisheye", "intrinsics": {"K1": K, "D1": lens["D"]}},
    ]:
        calibration.assert_gives(as_json(fields), FISHEYE.unrectified.exact_map())

    four = {"K": K, "D": D[:4]}
    calibration.assert_gives(as_json(four | {"camera_model": "OPENCV"}), FOUR.exact_map())
    calibration.assert_refused(as_json(four | {"type": "opencv"}), "names no model")
    calibration.assert_refused(as_json(lens | {"model": "mei"}), 'model "mei"')
    rig = as_json({"wide": lens | {"model": "fisheye"}, "narrow": {"K": K, "D": D}})
    calibration.assert_gives(rig, PLAIN.exact_map(), "camera=narrow")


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


def in_base64(suffix):
    flags = cv2.FILE_STORAGE_WRITE_BASE64 | cv2.FILE_STORAGE_MEMORY
    storage = cv2.FileStorage(suffix, flags)
    for key, value in ARRAYS.items():
        storage.write(key, value)
    return storage.releaseAndGetString()


def save_tar(stream):
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("ost.yaml"))


def save_zip(stream):
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("ost.yaml", YAML)


ARRAYS = {"K": PLAIN.matrix, "D": PLAIN.coefficients[None]}
BAD_FILES = {
    **{f"base64{kind}": (in_base64(kind), "in Base64") for kind in (".yml", ".xml", ".json")},
    "numpy-dump": (yaml.dump(ARRAYS), r"\.tolist\(\)"),
    "numpy-scalars": (yaml.dump({"K": K, "D": list(PLAIN.coefficients)}), r"\.tolist\(\)"),
    **{f"pickle-{n}": (pickle.dumps(ARRAYS, n), "Python pickle.*numpy.savez") for n in (0, 2, 5)},
    "mat": (saved_by(scipy.io.savemat, ARRAYS), r"MATLAB \.mat file.*jsonencode"),
    "npy": (saved_by(np.save, K), r"NumPy array \(\.npy\).*numpy.savez"),
    "raw": (PLAIN.matrix.tobytes(), "is binary data.*numpy.savez"),
    "tar": (saved_by(save_tar), "is a tar archive"),
    "zip": (saved_by(save_zip), "no NumPy arrays"),
    "npz-unnamed": (saved_by(np.savez, K, D), "keys arr_0, arr_1.*named arrays"),
    "pickled-tuple": (pickle.dumps((K, D), 0), "Python pickle"),
    "pickled-arrays": (pickle.dumps(tuple(ARRAYS.values()), 0), "Python pickle"),
    "npz-objects": (npz({"K": np.array(K, object), "D": D}), 'pickled objects.*in "K"'),
    "npz-cut": (npz(ARRAYS)[:-30], "damaged or cut short"),
    "npz-changed": (npz(ARRAYS).replace(np.float64(71.3).tobytes(), bytes(8)), "damaged"),
    "gzip-cut": (gzip.compress(YAML.encode())[:-5], "gzip, and is damaged"),
    "gzip-huge": (gzip.compress(b" " * (5 << 20)), "gzip.*limit of 4 MiB"),
    "colmap": ("# Camera list\n1 SIMPLE_RADIAL 96 72 70 48 36 -0.1\n", "COLMAP.*Copy its"),
    "nerfstudio": (json.dumps({"fl_x": 70, "frames": []}), "nerfstudio.*Copy its"),
    "orb-slam": ("%YAML:1.0\nCamera1.fx: 70\nCamera1.k1: 0.1\n", "ORB-SLAM.*Copy its"),
    "anipose": (f"[cam_0]\nmatrix = {K}\ndistortions = {D}\n", "Anipose.*Copy its"),
    "matlab-fisheye": (json.dumps({"MappingCoefficients": D[:4]}), "Scaramuzza"),
    "empty": (" \n# nothing\n", "is empty"),
    "binary": (b"\xff\xd8\xff\xe0\0\x10JFIF", "is a JPEG image"),
    "latin-1": (b"# \xe9\n" + YAML.encode(), "Save it as UTF-8"),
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


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_damaged_npz_gives_a_frame_or_an_error(calibration, save):
    generator = random.Random(3)
    outcomes = set()
    for _ in range(100):
        content = bytearray(saved_by(save, **ARRAYS))
        content[generator.randrange(len(content))] = generator.choice([0, 1, 127, 255])
        outcomes.add(calibration.is_read(content))
    assert outcomes == {False, True}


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
