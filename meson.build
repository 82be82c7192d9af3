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
    'warning_level=2',
  ],
)

cpp = meson.get_compiler('cpp')
python = import('python').find_installation('python3', required: false)

# Members that a designated initialiser leaves out are zero, as intended.
add_project_arguments('-Wno-missing-field-initializers', language: 'cpp')
cuda_args = ['--expt-relaxed-constexpr', '-lineinfo', '-Xcompiler=-Wno-missing-field-initializers']
foreach arch : get_option('gpu_archs')
  cuda_args += f'-gencode=arch=compute_@arch@,code=sm_@arch@'
endforeach
newest_arch = get_option('gpu_archs')[-1]
cuda_args += f'-gencode=arch=compute_@newest_arch@,code=compute_@newest_arch@'
add_project_arguments(cuda_args, language: 'cuda')

# The static runtime opens the driver on first use, so everything loads on a machine without one.
cudart_dep = dependency('cuda', version: '>= 12.1', static: true, include_type: 'system')
cuda_headers_dep = cudart_dep.partial_dependency(compile_args: true, includes: true)

subdir('kernels')
if get_option('gstreamer')
  subdir('gst')
endif
subdir('tests')

configure_file(
  input: 'tools/activate.in',
  output: 'activate',
  configuration: {'BUILD': meson.project_build_root(), 'SOURCE': meson.project_source_root()},
)
