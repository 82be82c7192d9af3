torch_option = get_option('torch')
if torch_option.disabled()
  subdir_done()
endif

torch_dir = get_option('torch_dir')
if torch_dir == '' and python.found()
  torch_dir = run_command(
    python,
    '-c',
    'import importlib.util as u; print(u.find_spec("torch").submodule_search_locations[0])',
    check: false,
  ).stdout().strip()
endif

torch_option = torch_option.require(
  torch_dir != '',
  error_message: 'libtorch was not found. Install PyTorch, or set -Dtorch_dir or -Dtorch=disabled.',
)
json_dep = dependency('nlohmann_json', include_type: 'system', required: torch_option)
torch_libs = []
foreach library : ['torch', 'torch_cpu', 'c10']
  torch_libs += cpp.find_library(library, dirs: '/' / torch_dir / 'lib', required: torch_option)
endforeach
if not json_dep.found() or not torch_libs[0].found()
  subdir_done()
endif

shared_module(
  'gstcudaclassify',
  files(
    'batcher.cpp',
    'card.cpp',
    'classification.cpp',
    'classifier.cpp',
    'classify.cpp',
    'labels.cpp',
    'model.cpp',
    'python_literal.cpp',
    'scores.cpp',
    'settings.cpp',
  ),
  dependencies: [common_dep, json_dep],
  gnu_symbol_visibility: 'hidden',
)

c10_cuda = cpp.find_library('c10_cuda', dirs: '/' / torch_dir / 'lib', required: false)
torch_args = ['-isystem', torch_dir / 'include']
if c10_cuda.found()
  # Its own runtime, whose last error is the one that libtorch sees.
  torch_libs += [c10_cuda, dependency('cuda', modules: ['cudart'], static: false, include_type: 'system')]
else
  # Compiled all the same, so that a machine without CUDA checks it.
  static_library(
    'unused-gpu-session',
    'torch/gpu_session.cpp',
    cpp_args: [torch_args, '-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE'],
    dependencies: common_dep,
    build_by_default: cpp.has_header('c10/cuda/CUDAGuard.h', args: torch_args),
  )
endif

# The suffix hides it from GStreamer's registry, which opens every .so that it finds.
shared_module(
  'cudavision-torch',
  files('torch/network.cpp', 'torch/package.cpp', 'torch/torch_model.cpp', 'torch/torchscript.cpp'),
  c10_cuda.found() ? 'torch/gpu_session.cpp' : 'torch/no_gpu_session.cpp',
  name_prefix: '',
  name_suffix: 'module',
  cpp_args: torch_args,
  dependencies: [common_dep, torch_libs],
  # Nothing names a symbol of libtorch.so, but it is what brings in the CUDA kernels.
  link_args: '-Wl,--no-as-needed',
)
