json_dep = dependency('nlohmann_json', include_type: 'system', required: get_option('torch'))
if not torch_dep.found() or not json_dep.found()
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
  cpp_args: f'-DBUILT_AGAINST_TORCH="@torch_version@"',
  dependencies: [common_dep, json_dep],
  gnu_symbol_visibility: 'hidden',
  kwargs: installing['plugin'],
)

c10_cuda = torch_lib_dir / 'libc10_cuda.so'
cuda_libs = []
if fs.exists(c10_cuda)
  # Its own runtime, whose last error is the one that libtorch sees.
  cuda_libs += dependency('cuda', modules: ['cudart'], static: false, include_type: 'system')
  cuda_libs += declare_dependency(link_args: c10_cuda)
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
  fs.exists(c10_cuda) ? 'torch/gpu_session.cpp' : 'torch/no_gpu_session.cpp',
  name_prefix: '',
  name_suffix: 'module',
  dependencies: [common_dep, torch_dep, cuda_libs],
  kwargs: installing['torch module'],
)
