source_sources = files(
  'camera.cpp',
  'connection.cpp',
  'decoding.cpp',
  'finishing.cpp',
  'parts.cpp',
  'recording.cpp',
  'uri_source.cpp',
)
source_deps = [dependency('gstreamer-app-1.0', include_type: 'system')]
