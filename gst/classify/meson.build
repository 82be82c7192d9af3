torch_option = get_option('torch')
if torch_option.disabled()
  subdir_done()
endif

torch_dir = get_option('torch_dir')
if torch_dir == '' and python.found()
  torch_dir = run_command(
    python,
    '-c',
    'import importlib.util as u; print(u.find_spec("torch").submodule_search_locations[0])',
    check: false,
  ).stdout().strip()
endif

torch_option = torch_option.require(
  torch_dir != '',
  error_message: 'libtorch was not found. Install PyTorch, or set -Dtorch_dir or -Dtorch=disabled.',
)
json_dep = dependency('nlohmann_json', include_type: 'system', required: torch_option)
torch_libs = []
foreach library : ['torch', 'torch_cpu', 'c10']
  torch_libs += cpp.find_library(library, dirs: '/' / torch_dir / 'lib', required: torch_option)
endforeach
if not json_dep.found() or not torch_libs[0].found()
  subdir_done()
endif

shared_module(
  'gstcudaclassify',
  files('card.cpp', 'classify.cpp', 'labels.cpp', 'model.cpp', 'results.cpp', 'settings.cpp'),
  dependencies: [common_dep, json_dep],
  gnu_symbol_visibility: 'hidden',
)

# The suffix hides it from GStreamer's registry, which opens every .so that it finds.
shared_module(
  'cudavision-torch',
  'torchscript.cpp',
  name_prefix: '',
  name_suffix: 'module',
  cpp_args: ['-isystem', torch_dir / 'include'],
  dependencies: [common_dep, torch_libs],
  # Nothing names a symbol of libtorch.so, but it is what brings in the CUDA kernels.
  link_args: '-Wl,--no-as-needed',
)
