# Compiles, caches and runs users' kernels, for cudakernel and for Python. It needs only GLib.
wrapper_text = configure_file(
  input: 'wrapper_text.h.in',
  output: 'wrapper_text.h',
  configuration: {
    'BEFORE': fs.read('wrapper/arguments.h') + fs.read('wrapper/language.h') + fs.read('wrapper/frame.h'),
    'AFTER': fs.read('wrapper/painter.h'),
  },
)

jit_lib = static_library(
  'jit',
  files(
    'cache.cpp',
    'diagnostics.cpp',
    'nvrtc.cpp',
    'on_cpu.cpp',
    'on_gpu.cpp',
    'program.cpp',
    'source.cpp',
    'system_compiler.cpp',
    'wrap.cpp',
  ),
  wrapper_text,
  cpp_args: package_args,
  dependencies: [readers_headers_dep, cuda_headers_dep, dependency('dl')],
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
  override_options: light_optimization,
)

jit_dep = declare_dependency(link_with: jit_lib, dependencies: readers_headers_dep)
