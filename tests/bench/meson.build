npp_dep = dependency(
  'cuda',
  modules: ['cudart', 'nppc', 'nppial', 'nppicc', 'nppif', 'nppig', 'nppist'],
  static: false,
  include_type: 'system',
  required: get_option('tests'),
)
if npp_dep.found()
  executable(
    'bench-kernels',
    files(
      'kernels/cases.cpp',
      'kernels/copy.cu',
      'kernels/main.cpp',
      'kernels/npp_forms.cpp',
      'kernels/pictures.cpp',
      'kernels/ring.cpp',
    ),
    dependencies: [kernels_dep, npp_dep],
    link_language: 'cpp',
    override_options: light_optimization,
  )
endif
