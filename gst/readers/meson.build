# The elements and the Python package read users' files and addresses with this one library.
json_dep = dependency('nlohmann_json', include_type: 'system')
yaml_dep = dependency('yaml-cpp', version: '>= 0.7', include_type: 'system')
glib_dep = dependency('glib-2.0', include_type: 'system')

readers_lib = static_library(
  'readers',
  files(
    'address.cpp',
    'card.cpp',
    'heads.cpp',
    'label_lines.cpp',
    'label_tree.cpp',
    'labels.cpp',
    'model_start.cpp',
    'npy.cpp',
    'scores.cpp',
    'secrets.cpp',
    'ultralytics.cpp',
    'user_file.cpp',
    'weights_file.cpp',
  ),
  include_directories: '..',
  implicit_include_directories: false,
  dependencies: [glib_dep, json_dep, kernels_dep, yaml_dep],
  override_options: light_optimization,
)

readers_headers_dep = declare_dependency(
  include_directories: '..',
  dependencies: [glib_dep, kernels_dep],
)
