product += shared_module(
  'gstcudaclassify',
  files(
    'batcher.cpp',
    'inference.cpp',
    'model.cpp',
    'placement.cpp',
    'plugin.cpp',
    'runtimes/find_runtime.cpp',
    'runtimes/onnx/binding.cpp',
    'runtimes/onnx/library.cpp',
    'runtimes/onnx/onnx_runtime.cpp',
    'runtimes/onnx/signature.cpp',
    'settings.cpp',
    'shared_model.cpp',
    'tasks/classify/element.cpp',
    'tasks/classify/task.cpp',
    'tasks/detect/describe.cpp',
    'tasks/detect/detections.cpp',
    'tasks/detect/element.cpp',
    'tasks/detect/layouts.cpp',
    'tasks/detect/task.cpp',
    'tasks/detect/tiles.cpp',
  ),
  cpp_args: [package_args, '-DBUILT_AGAINST_TORCH="@0@"'.format(get_variable('torch_version', ''))],
  dependencies: common_dep,
  gnu_symbol_visibility: 'hidden',
  override_options: light_optimization,
  kwargs: installing['plugin'],
)

if not torch_dep.found()
  subdir_done()
endif

c10_cuda = torch_lib_dir / 'libc10_cuda.so'
cuda_libs = []
if fs.exists(c10_cuda)
  # It brings PyTorch's own CUDA runtime, whose last error is the one that libtorch sees.
  cuda_libs += declare_dependency(link_args: c10_cuda)
else
  # Compiled all the same, so that a machine without CUDA checks it.
  static_library(
    'unused-gpu-session',
    'runtimes/torch/gpu_session.cpp',
    cpp_args: [torch_args, '-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE'],
    dependencies: common_dep,
    build_by_default: has_gpu_kernels and cpp.has_header('c10/cuda/CUDAGuard.h', args: torch_args),
  )
endif

# The suffix hides it from GStreamer's registry, which opens every .so that it finds.
product += shared_module(
  'cudavision-torch',
  files(
    'runtimes/torch/network.cpp',
    'runtimes/torch/package.cpp',
    'runtimes/torch/package_input.cpp',
    'runtimes/torch/torch_runtime.cpp',
    'runtimes/torch/torchscript.cpp',
  ),
  fs.exists(c10_cuda) ? 'runtimes/torch/gpu_session.cpp' : 'runtimes/torch/no_gpu_session.cpp',
  cpp_args: package_args,
  name_prefix: '',
  name_suffix: 'module',
  dependencies: [common_dep, torch_dep, cuda_libs],
  override_options: light_optimization,
  kwargs: installing['torch module'],
)
