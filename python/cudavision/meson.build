# In a build folder, these lie where the package looks for them: see __init__.py.
product += shared_module(
  'cudavision-ops',
  '../native/ops.cpp',
  name_prefix: '',
  dependencies: [kernels_dep, torch_dep],
  gnu_symbol_visibility: 'inlineshidden',
  override_options: light_optimization,
  kwargs: installing['operations'],
)

bindings = {
  'readers': declare_dependency(link_with: readers_lib),
  'user_kernel': declare_dependency(link_with: [jit_lib, readers_lib]),
}
if get_option('gstreamer')
  bindings += {'pipeline': gstreamer.as_system()}
endif
pybind11_dep = dependency('pybind11', include_type: 'system')
foreach name, bound : bindings
  product += python.extension_module(
    f'_@name@',
    f'../native/@name@.cpp',
    dependencies: [bound, readers_headers_dep, pybind11_dep, python.dependency().as_system()],
    cpp_args: name == 'readers' ? f'-DHAS_GPU_KERNELS=@has_gpu_kernels@' : [],
    override_options: ['optimization=1', 'b_sanitize=none'],  # as it is nearly all pybind11
    kwargs: installing['operations'],
  )
endforeach

if get_option('gstreamer')
  product += python.extension_module(
    '_watch',
    files(
      '../native/watch/findings.cpp',
      '../native/watch/inbox.cpp',
      '../native/watch/module.cpp',
      '../native/watch/pixels.cpp',
      '../native/watch/taps.cpp',
    ),
    include_directories: '../native',
    dependencies: [common_dep, pybind11_dep, python.dependency().as_system()],
    override_options: 'optimization=1',
    kwargs: installing['operations'],
  )
endif

configure_file(
  output: 'built-against.json',
  output_format: 'json',
  configuration: {'torch': torch_version},
  install_dir: package_dir,
  install_tag: 'python-runtime',
)

install_subdir(
  '.',
  install_dir: package_dir,
  exclude_directories: [
    '__pycache__',
    'fleet/__pycache__',
    'sources/__pycache__',
    'training/__pycache__',
    'writers/__pycache__',
  ],
  exclude_files: 'meson.build',
  install_tag: 'python-runtime',
)
