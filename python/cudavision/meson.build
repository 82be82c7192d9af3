# In a build folder, this lies where the package looks for it: see __init__.py.
shared_module(
  'cudavision-ops',
  '../native/ops.cpp',
  name_prefix: '',
  dependencies: [kernels_dep, torch_dep],
  gnu_symbol_visibility: 'inlineshidden',
  override_options: light_optimization,
  install: true,
  install_dir: python.get_install_dir(pure: false) / 'cudavision',
  install_tag: 'python-runtime',
)

install_subdir(
  '.',
  install_dir: python.get_install_dir(pure: false) / 'cudavision',
  exclude_directories: ['__pycache__', 'sources/__pycache__', 'training/__pycache__'],
  exclude_files: 'meson.build',
  install_tag: 'python-runtime',
)
