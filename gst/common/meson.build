common_lib = shared_library(
  'cudavision-common',
  files(
    'boxes.cpp',
    'caps.cpp',
    'driver.cpp',
    'element.cpp',
    'errors.cpp',
    'files.cpp',
    'gpu.cpp',
    'gpu_choice.cpp',
    'label_set.cpp',
    'mapped_frame.cpp',
    'metadata.cpp',
    'object.cpp',
    'outbox.cpp',
    'pools.cpp',
    'property.cpp',
    'results.cpp',
    'runner.cpp',
    'stats.cpp',
  ),
  dependencies: gst_dep,
  implicit_include_directories: false,
  kwargs: installing['common'],
)

common_dep = declare_dependency(link_with: common_lib, dependencies: gst_dep)
