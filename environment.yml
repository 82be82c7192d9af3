# Everything that builds, runs, tests and lints cudavision, apart from PyTorch, ONNX and Ray.
# ./run adds those from the lists in tools/.
name: cudavision
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - gxx_linux-64=13
  - cuda-version=13.1
  - cuda-nvcc=13.1
  - cuda-cudart-dev=13.1
  - cuda-nvtx-dev=13.1
  - meson=1.12
  - ninja=1.13
  - ccache=4
  - pkg-config=0.29
  - nlohmann_json=3.12
  - pybind11=3.0
  # Calibration files and mask images
  - yaml-cpp=0.8
  - pugixml=1.15
  - libpng=1.6
  - zlib=1.3
  - libjpeg-turbo=3
  # Photos. cudaurisrc opens these with the first that needs one.
  - libavif16
  - libtiff=4
  - libwebp-base=1
  # Text for cudaoverlay. pkg-config needs expat to resolve Pango.
  - pango=1.58
  - expat=2
  - fonts-conda-ecosystem
  # Where cudareport sends its lines. The tests use the broker too.
  - mosquitto=2.0
  - libcurl=8
  # GStreamer. Its CUDA library needs the GL headers, and its CUDA converter compiles with NVRTC.
  - gstreamer=1.28.1
  - gst-plugins-base=1.28.1
  - gst-plugins-good=1.28.1
  - gst-plugins-bad=1.28.1
  - gst-plugins-ugly=1.28.1
  - gst-libav=1.28.1
  - libgl-devel=1.7
  - libegl-devel=1.7
  - cuda-nvrtc-dev=13.1
  # cudareport opens it for the first snapshot of a frame on the GPU.
  - libnvjpeg=13.0
  # The cudavision command
  - python=3.12
  - pip
  - scikit-image=0.26
  - tqdm=4
  - wrapt
  # Its fleet, which also needs tools/ray.txt
  - beautifulsoup4=4
  # Its wheel
  - meson-python=0.20
  - wheel
  - patchelf=0.19
  # Tests and benchmarks
  - pytest=9.1
  - pytest-xdist=3
  - py-opencv=4.13.0=headless*
  - pycocotools=2
  - pyyaml=6
  - cuda-cupti-dev=13.1
  - cuda-cuobjdump=13.1
  - libnpp-dev=13.0
  - matplotlib-base=3.10
  - nbclient=0.11
  - ipykernel=7
  - mediamtx=1.17
  # Linters. clang-tidy needs the headers that come with clang.
  - clang-format=22.1
  - clang-tools=22.1
  - clang-22=22.1
  - ruff=0.16
  - mypy=1.20
  - types-tqdm=4
  - shellcheck=0.10
