regions_sources = files(
  'jpeg.cpp',
  'mask_image.cpp',
  'named_shapes.cpp',
  'named_shapes_file.cpp',
  'png.cpp',
  'polygon_text.cpp',
  'polygons.cpp',
  'scale.cpp',
  'zones.cpp',
)
regions_deps = [
  dependency('libjpeg', include_type: 'system'),
  dependency('libpng', include_type: 'system'),
  dependency('pangocairo', include_type: 'system'),  # which cudaoverlay draws with too
]
