shared_module(
  'gstcudavision',
  files('gaussian.cpp', 'histeq.cpp', 'plugin.cpp', 'sobel.cpp', 'zoomball.cpp'),
  dependencies: common_dep,
  gnu_symbol_visibility: 'hidden',
)
