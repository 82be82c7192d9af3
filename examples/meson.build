executable(
  'embed',
  'embed.cpp',
  cpp_args: '-DGST_USE_UNSTABLE_API',
  dependencies: [dependency('gstreamer-cuda-1.0', include_type: 'system'), cudart_dep],
)

subdir('threshold')
