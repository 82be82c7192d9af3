npp_dep = dependency(
  'cuda',
  modules: ['cudart', 'nppc', 'nppif', 'nppist', 'nppicc'],
  static: false,
  include_type: 'system',
  required: get_option('tests'),
)
if npp_dep.found()
  executable('versus-npp', 'versus_npp.cpp', dependencies: [kernels_dep, npp_dep])
endif
