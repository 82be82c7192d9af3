import ctypes
import functools
import gc
import os
import sys
import zlib
from collections import Counter
from pathlib import Path

import pytest

import harness
from support.machine import BUILD, IS_SANITIZED, ON_STAND_IN, current_context
from support.needs import need_hub_model
from support.sharing import made_once, turn_on_the_gpu

# An idle thread of OpenMP or OpenBLAS spins, on a core that another test could use.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

MARKERS = {
    "native": "is about our C++, so CI runs it under ASan and UBSan",
    "vectorised": "checks the CPU's loops, so CI also runs it on the release build, which has AVX2",
    "unsampled": "is one of many like cases, and CI runs only a sample of those under ASan",
    "heavy": "is too slow for an unoptimised build, so CI runs it on the release build alone",
}
# The markers that all tests of a folder or a file get.
MARKED_PLACES = {
    "kernels": ["native", "vectorised"],
    "gst": ["native"],
    "gst/test_packages.py": ["heavy"],
    "python/test_ops.py": ["native"],
    "python/test_pipeline.py": ["native"],
}

outcomes = Counter()


def pytest_addoption(parser):
    parser.addoption(
        "--require-gpu", action="store_true", help="fail unless the GPU tests run on a real GPU"
    )


def pytest_configure(config):
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")


def is_worker(config):
    return hasattr(config, "workerinput")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Imports and tests make a million objects that last, which the collector need never visit."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """CUDA tells only the free memory of a whole GPU, so no other test runs while one reads it."""
    if not is_worker(item.config) or harness.why_no_gpu():
        return (yield)
    alone = is_gpu_test(item) and bool(item.get_closest_marker("measures_memory"))
    with turn_on_the_gpu(Path(item.config.option.basetemp).parent, alone):
        return (yield)


@pytest.fixture(scope="session")
def shared_folder(pytestconfig, tmp_path_factory):
    """shared_folder(name, fill) is a folder that is filled once for all processes of a run."""
    own = tmp_path_factory.getbasetemp()
    root = own.parent if is_worker(pytestconfig) else own
    return lambda name, fill: made_once(root / f"shared-{name}", fill)


@pytest.fixture(scope="session")
def sanitizer_logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sanitizer")
    with pytest.MonkeyPatch.context() as patch:
        for name in ["ASAN_OPTIONS", "UBSAN_OPTIONS"]:
            patch.setenv(name, f"{os.environ.get(name, '')}:log_path={folder}/log")
        yield folder


@pytest.fixture(autouse=IS_SANITIZED)
def no_child_has_a_sanitizer_report(sanitizer_logs):
    """A child that a sanitizer ends could pass for one that was expected to fail."""
    yield
    reports = []
    for log in sanitizer_logs.iterdir():
        reports.append(log.read_text(errors="replace"))
        log.unlink()
    errors = [text for text in reports if "ERROR" in text or "runtime error" in text]
    if errors:
        pytest.fail("\n".join(errors), pytrace=False)  # an assertion would cut the text short


@pytest.fixture(autouse=True)
def no_pipelines_context_stays_current():
    """GStreamer's CUDA converter leaves its own, in which a later test's cuDNN would fail."""
    yield
    if not ON_STAND_IN and not harness.why_no_gpu() and current_context():
        driver, primary = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(primary), 0)
        driver.cuCtxSetCurrent(primary)


@pytest.fixture(autouse=True)
def captured_output_stays_text():
    """The command's main() lets its output hold any bytes, which xdist could not pass on."""
    stream, errors = sys.stdout, sys.stdout.errors
    yield
    if stream.errors != errors:
        stream.reconfigure(errors=errors)


def why_skipped(item):
    if item.get_closest_marker("real_gpu") and ON_STAND_IN:
        return "the stand-in driver is no real GPU"
    if is_gpu_test(item) and (reason := harness.why_no_gpu()):
        return f"no GPU: {reason}"
    if item.get_closest_marker("measures_memory") and IS_SANITIZED:
        return "AddressSanitizer's own memory grows"
    if item.get_closest_marker("torch") and not list(BUILD.glob("gst/infer/*.module")):
        return "built without libtorch"
    return None


def is_gpu_test(item):
    return any(marker.name in ("gpu", "real_gpu") for marker in item.iter_markers())


def pytest_sessionstart(session):
    if session.config.getoption("--require-gpu"):
        reason = "this is the stand-in driver" if ON_STAND_IN else harness.why_no_gpu()
        if reason:
            pytest.exit(
                f"--require-gpu, but there is no GPU: {reason}", pytest.ExitCode.TESTS_FAILED
            )


@functools.cache
def markers_of(file):
    here = Path(__file__).parent
    return [
        name
        for place, names in MARKED_PLACES.items()
        if file.is_relative_to(here / place)
        for name in names
    ]


def is_left_to_the_release_build(item):
    """The sanitizers get one in eight of the many cases of a comparison with a reference."""
    compares = item.get_closest_marker("vectorised") or "definition" in item.name
    return compares and hasattr(item, "callspec") and zlib.crc32(item.nodeid.encode()) % 8 != 0


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(items):
    for item in items:
        for name in markers_of(item.path):
            item.add_marker(name)
        if is_left_to_the_release_build(item):
            item.add_marker("unsampled")
        item.user_properties.append(("needs_gpu", is_gpu_test(item)))
        if reason := why_skipped(item):
            item.add_marker(pytest.mark.skip(reason))


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        outcomes[report.outcome] += 1
        if ("needs_gpu", True) in report.user_properties:
            outcomes[f"gpu {report.outcome}"] += 1


def pytest_collectreport(report):
    outcomes["failed"] += report.failed


def pytest_sessionfinish(session):
    config = session.config
    if config.getoption("--require-gpu") and not outcomes["gpu passed"] and not is_worker(config):
        print("\n--require-gpu, but no test passed on a GPU")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_unconfigure():
    print(
        f"{outcomes['passed']} passed, {outcomes['failed']} failed, {outcomes['skipped']} skipped"
    )


@pytest.fixture(scope="session")
def data():
    """Real photos and clips, which the repository does not hold."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("CUDAVISION_TEST_DATA", default))
    if not (folder / "photos").is_dir():
        pytest.skip(f"the test photos and clips are not in {folder} (see CUDAVISION_TEST_DATA)")
    return folder


@pytest.fixture(scope="session")
def resnet_source():
    source = os.environ.get("CUDAVISION_TEST_MODEL", "timm/resnet18.a1_in1k")
    if not Path(source).is_absolute():
        need_hub_model(source)
    return source


@pytest.fixture(scope="session")
def resnet(resnet_source, shared_folder):
    from cudavision.export import export

    folder = shared_folder("resnet", lambda folder: export(resnet_source, folder / "model.pt"))
    return folder / "model.pt"
