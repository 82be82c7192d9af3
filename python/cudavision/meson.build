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

python_binding_deps = [
  python.dependency(include_type: 'system'),
  dependency('pybind11', include_type: 'system'),
]

product += python.extension_module(
  '_readers',
  '../native/readers.cpp',
  link_with: readers_lib,
  dependencies: [python_binding_deps, readers_headers_dep],
  override_options: light_optimization,
  kwargs: installing['operations'],
)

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
  ],
  exclude_files: 'meson.build',
  install_tag: 'python-runtime',
)
