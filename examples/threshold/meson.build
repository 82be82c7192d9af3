shared_module(
  'gstcudathreshold',
  files('element.cpp', 'threshold.cpp', 'threshold.cu'),
  dependencies: [common_dep, cudart_dep],
  link_language: 'cpp',
)
