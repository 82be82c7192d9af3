# For rattler-build; docs/installing.md has the command.
context:
  version: "0.1.0"
  # As for ./run: cpu or cuda, for the build of PyTorch. The filters use the GPU with either.
  torch: ${{ env.get("CUDAVISION_TORCH", default="cpu") }}

package:
  name: cudavision
  version: ${{ version }}

source:
  path: ../..

build:
  string: ${{ torch }}_h${{ hash }}
  script:
    # Meson has a Python of its own, which comes first on the PATH.
    - printf "[binaries]\npython = '%s'\n" "$PYTHON" > python.ini
    - export CUDA_PATH=$BUILD_PREFIX
    - >-
      meson setup build --native-file python.ini --prefix "$PREFIX" --libdir lib
      -Dtorch=enabled -Dmqtt=enabled -Dhttp=enabled -Dtests=disabled -Dexamples=false
    - meson compile -C build -j "$CPU_COUNT"
    - meson install -C build

requirements:
  build:
    - ${{ compiler("cxx") }}
    - ${{ compiler("cuda") }}
    - ${{ stdlib("c") }}
    - meson <1.13 # see pyproject.toml
    - ninja
    - pkg-config
  host:
    - python
    - pybind11
    - pytorch ${{ pytorch }}.* ${{ torch }}*
    - libtorch ${{ pytorch }}.* ${{ torch }}*
    - cuda-nvtx-dev
    - gstreamer
    - gst-plugins-base ${{ gstreamer }}.*
    - gst-plugins-bad ${{ gstreamer }}.*
    - glib
    - libgl-devel
    - libegl-devel
    - pango
    - cairo
    - expat
    - nlohmann_json
    - yaml-cpp
    - pugixml
    - libpng
    - zlib
    - libjpeg-turbo
    - libcurl
    - mosquitto
  run:
    - python
    - if: torch == "cuda"
      then:
        - pytorch * cuda*
        - libnvjpeg
    - gst-plugins-good
    - gst-plugins-ugly
    - gst-libav
    - mosquitto >=2.0,<3
    # cudaurisrc opens these with the first photo that needs one.
    - libavif16
    - libtiff
    - libwebp-base
    # GStreamer's CUDA converter compiles with it, and opens it by the name that only this has.
    # cudakernel uses it too.
    - cuda-nvrtc-dev
    - fonts-conda-ecosystem
    - huggingface_hub
    - numpy
    - onnx
    - onnxruntime >=1.20 *${{ torch }}*
    - onnxruntime-cpp >=1.20 *${{ torch }}*
    - pillow >=10.1
    - safetensors
    - scikit-image
    - timm
    - torchvision
    - tqdm
    - wrapt

tests:
  - script:
      - cudavision doctor
      - gst-launch-1.0 videotestsrc num-buffers=3 ! cudagaussian ! fakesink
      - test -f "$PREFIX/lib/pkgconfig/cudavision-kernels.pc"

about:
  license: MIT
  license_file: LICENSE
  summary: Video filters in CUDA, as GStreamer elements and as PyTorch operations
