kernels_lib = shared_library(
  'cudavision-kernels',
  files(
    'core/color.cpp',
    'core/image.cpp',
    'core/launch.cu',
    'core/parallel.cpp',
    'gaussian/gaussian.cpp',
    'gaussian/gaussian.cu',
    'gaussian/gaussian_cpu.cpp',
    'histeq/histeq.cpp',
    'histeq/histeq.cu',
    'planes/planes.cpp',
    'planes/planes.cu',
    'preprocess/plan.cpp',
    'preprocess/preprocess.cpp',
    'preprocess/preprocess.cu',
    'sobel/sobel.cpp',
    'sobel/sobel.cu',
    'zoomball/zoomball.cpp',
    'zoomball/zoomball.cu',
  ),
  # Without errno and traps to preserve, loops with square roots and choices vectorise.
  cpp_args: ['-fno-math-errno', '-fno-trapping-math'],
  dependencies: [cudart_dep, dependency('threads')],
  link_language: 'cpp',
)

kernels_dep = declare_dependency(
  link_with: kernels_lib,
  include_directories: include_directories('.'),
)
