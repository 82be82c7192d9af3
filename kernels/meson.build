gpu_sources = files(
  'convolve/convolve.cu',
  'convolve/floats.cu',
  'convolve/matrix.cu',
  'convolve/registers.cu',
  'core/launch.cu',
  'detect/detect.cu',
  'draw/draw.cu',
  'gaussian/gaussian.cu',
  'gaussian/gaussian_tensor.cu',
  'gray/gray.cu',
  'histeq/histeq.cu',
  'jfif/jfif.cu',
  'mask/mask.cu',
  'planes/planes.cu',
  'preprocess/preprocess.cu',
  'remap/remap.cu',
  'rgb/rgb.cu',
  'sobel/sobel.cu',
  'tensor/convert.cu',
  'tensor/per_pixel.cu',
  'tensor/stack.cu',
  'zoomball/zoomball.cu',
)

# These have no loop over pixels, so they can be compiled together.
planning_lib = static_library(
  'planning',
  files(
    'convolve/convolve.cpp',
    'convolve/gpu_plan.cpp',
    'convolve/weights.cpp',
    'core/color.cpp',
    'core/image.cpp',
    'core/parallel.cpp',
    'detect/detect.cpp',
    'draw/drawing.cpp',
    'draw/tiles.cpp',
    'gaussian/gaussian.cpp',
    'histeq/histeq.cpp',
    'mask/mask.cpp',
    'options/filter_options.cpp',
    'options/option.cpp',
    'preprocess/plan.cpp',
    'tensor/chain.cpp',
    'tensor/chain_text.cpp',
    'tensor/convert.cpp',
    'tensor/filters.cpp',
    'tensor/stack.cpp',
    'convolve/weights_text.cpp',
    'convolve/text/array.cpp',
    'convolve/text/cells.cpp',
    'convolve/text/table.cpp',
  ),
  has_gpu_kernels ? [] : files('no_cuda.cpp'),
  dependencies: cuda_headers_dep,
)

kernels_lib = shared_library(
  'cudavision-kernels',
  files(
    'convolve/convolve_cpu.cpp',
    'convolve/direct_cpu.cpp',
    'convolve/fft_cpu.cpp',
    'draw/draw.cpp',
    'gather/box_follower.cpp',
    'gather/map_patch.cpp',
    'gaussian/gaussian_cpu.cpp',
    'gray/gray.cpp',
    'histeq/histeq_cpu.cpp',
    'jfif/jfif.cpp',
    'mask/mask_cpu.cpp',
    'mask/stencil.cpp',
    'planes/planes.cpp',
    'preprocess/preprocess.cpp',
    'remap/packing.cpp',
    'remap/remap.cpp',
    'rgb/rgb.cpp',
    'sobel/sobel.cpp',
    'tensor/per_pixel.cpp',
    'zoomball/zoomball.cpp',
  ),
  has_gpu_kernels ? gpu_sources : [],
  link_whole: planning_lib,
  # Without errno and traps to preserve, loops with square roots and choices vectorise.
  # Unaligned, a short loop such as equalisation's is a third slower in some builds than in others.
  cpp_args: ['-fno-math-errno', '-fno-trapping-math', '-falign-loops=64'],
  dependencies: [has_gpu_kernels ? cudart_dep : cuda_headers_dep, dependency('threads')],
  link_language: 'cpp',
  install: true,
  install_dir: kernels_dir,
  install_tag: 'runtime',
  # A wheel cannot hold the links that come with a version.
  kwargs: is_wheel ? {} : {'soversion': '0'},
  # Unoptimised loops would take minutes over a frame. Optimised files take long, so each gets a core.
  override_options: get_option('optimization') == '0' ? ['optimization=1'] : ['unity=off'],
)

kernels_dep = declare_dependency(
  link_with: kernels_lib,
  include_directories: include_directories('.'),
)

if not is_wheel
  install_headers(
    'core/border.h',
    'core/color.h',
    'core/executor.h',
    'core/format.h',
    'core/geometry.h',
    'core/image.h',
    'core/plane.h',
    'core/portable.h',
    'gather/gather.h',
    'gaussian/gaussian.h',
    'gray/gray.h',
    'histeq/histeq.h',
    'mask/mask.h',
    'mask/stencil.h',
    'preprocess/preprocess.h',
    'remap/remap.h',
    'sobel/sobel.h',
    'zoomball/zoomball.h',
    subdir: 'cudavision',
    preserve_path: true,
  )
  # By name, or the file would require the CUDA runtime, which is inside the library.
  import('pkgconfig').generate(
    name: 'cudavision-kernels',
    description: 'Image operations for the GPU and the CPU, in C++20',
    libraries: ['-L${libdir}', '-lcudavision-kernels'],
    subdirs: 'cudavision',
  )
endif
