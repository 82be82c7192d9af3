source_sources = files(
  'camera.cpp',
  'connection.cpp',
  'decoding.cpp',
  'finishing.cpp',
  'first_track.cpp',
  'orientation.cpp',
  'parts.cpp',
  'photo/apng.cpp',
  'photo/avif.cpp',
  'photo/header.cpp',
  'photo/reader.cpp',
  'photo/tiff.cpp',
  'photo/webp.cpp',
  'raw_avi.cpp',
  'recording.cpp',
  'timeline.cpp',
  'uri_source.cpp',
)
source_deps = [
  dependency('gstreamer-app-1.0', include_type: 'system'),
  dependency('libpng', include_type: 'system'),
  dependency('zlib', include_type: 'system'),
]
