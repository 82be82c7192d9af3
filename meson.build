project(
  'cudavision',
  'cpp',
  'cuda',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.3',
  default_options: [
    # Otherwise Meson turns on the C++ library's bounds checks, which keep loops from vectorising.
    'b_ndebug=if-release',
    'buildtype=release',
    'cpp_std=c++20',
    'cuda_std=c++20',
    # Most of a file's time goes to its headers, which files that are compiled together read once.
    'unity=on',
    'unity_size=40',
    'warning_level=2',
  ],
)

fs = import('fs')
cpp = meson.get_compiler('cpp')
python = import('python').find_installation('python3', required: false)

# Members that a designated initialiser leaves out are zero, as intended.
add_project_arguments('-Wno-missing-field-initializers', language: 'cpp')
cuda_args = ['--expt-relaxed-constexpr', '-Xcompiler=-Wno-missing-field-initializers']
# Small convolutions read samples as denormal numbers, which must not be flushed to zero.
cuda_args += '--ftz=false'
if meson.get_compiler('cuda').version().version_compare('>= 12.8')
  cuda_args += '--compress-mode=size'
endif
has_gpu_kernels = get_option('gpu_archs') != []
foreach arch : get_option('gpu_archs')
  cuda_args += f'-gencode=arch=compute_@arch@,code=sm_@arch@'
endforeach
if has_gpu_kernels
  newest_arch = get_option('gpu_archs')[-1]
  cuda_args += f'-gencode=arch=compute_@newest_arch@,code=compute_@newest_arch@'
endif
add_project_arguments(cuda_args, language: 'cuda')

# The static runtime opens the driver on first use, so everything loads on a machine without one.
cudart_dep = dependency('cuda', version: '>= 12.1', static: true, include_type: 'system')
if meson.version().version_compare('< 1.4.1')
  # Such as Ubuntu 24.04's, which leaves finding it to nvcc although g++ does the linking.
  nvcc = find_program(meson.get_compiler('cuda').cmd_array()[-1]).full_path()
  add_project_link_arguments('-L' + fs.parent(fs.parent(nvcc)) / 'lib64', language: 'cpp')
endif
cuda_headers_dep = cudart_dep.partial_dependency(compile_args: true, includes: true)

# For code that loops over no pixels. It takes long to optimise, and gains little by it.
light_optimization = get_option('optimization') == '0' ? [] : ['optimization=1']

torch_dir = get_option('torch_dir')
assert(
  torch_dir == '' or (fs.is_absolute(torch_dir) and fs.exists(torch_dir / 'lib/libtorch.so')),
  '-Dtorch_dir must be the absolute path of a folder with lib/libtorch.so.',
)
if torch_dir == '' and python.found()
  torch_dir = run_command(
    python,
    '-c',
    'import importlib.util as u; print(u.find_spec("torch").submodule_search_locations[0])',
    check: false,
  ).stdout().strip()
endif
torch_option = get_option('torch').require(
  torch_dir != '',
  error_message: 'libtorch was not found. Install PyTorch, or set -Dtorch_dir or -Dtorch=disabled.',
)
torch_lib_dir = '/' / torch_dir / 'lib'
torch_dep = cpp.find_library('torch', dirs: torch_lib_dir, required: torch_option)
torch_args = ['-isystem', torch_dir / 'include']
if torch_dep.found()
  torch_args_first = ['-I' + torch_dir / 'include']
  versions = []
  foreach args : [torch_args_first, torch_args]
    parts = []
    foreach part : ['MAJOR', 'MINOR']
      parts += cpp.get_define(
        f'TORCH_VERSION_@part@',
        prefix: '#include <torch/csrc/api/include/torch/version.h>',
        args: args,
      )
    endforeach
    versions += '.'.join(parts)
  endforeach
  torch_version = versions[0]
  if versions[1] != torch_version
    # Another libtorch, such as a conda environment's, comes earlier among the system headers.
    torch_args = torch_args_first
  endif
  # By path, so that Meson adds no search path: pip builds against a copy that it then deletes.
  torch_dep = declare_dependency(
    compile_args: torch_args,
    link_args: [
      # Nothing names a symbol of libtorch.so, but it is what brings in the CUDA kernels.
      '-Wl,--no-as-needed',
      torch_lib_dir / 'libtorch.so',
      torch_lib_dir / 'libtorch_cpu.so',
      torch_lib_dir / 'libc10.so',
    ],
  )
endif

# What users get, without the examples and the tests.
product = []

subdir('packaging')
subdir('kernels')
if get_option('gstreamer') or torch_dep.found()
  subdir('gst/readers')
  subdir('gst/jit')
endif
if get_option('gstreamer')
  subdir('gst')
  if get_option('examples')
    subdir('examples')
  endif
endif
subdir('python')
subdir('tests')
alias_target('product', kernels_lib, product)

configure_file(
  input: 'tools/activate.in',
  output: 'activate',
  configuration: {'BUILD': meson.project_build_root(), 'SOURCE': meson.project_source_root()},
)
