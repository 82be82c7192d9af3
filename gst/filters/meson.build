shared_module(
  'gstcudavision',
  files(
    'gaussian.cpp',
    'gray.cpp',
    'histeq.cpp',
    'mask.cpp',
    'plugin.cpp',
    'remap.cpp',
    'sobel.cpp',
    'zoomball.cpp',
  ),
  calibration_sources,
  io_sources,
  regions_sources,
  source_sources,
  dependencies: [common_dep, calibration_deps, io_deps, regions_deps, source_deps],
  gnu_symbol_visibility: 'hidden',
)
