calibration_sources = files(
  'archive.cpp',
  'calibration.cpp',
  'camera.cpp',
  'distortion.cpp',
  'document.cpp',
  'fields.cpp',
  'ini.cpp',
  'json.cpp',
  'lens.cpp',
  'map_file.cpp',
  'npz.cpp',
  'other_forms.cpp',
  'xml.cpp',
  'yaml.cpp',
)

calibration_deps = [
  json_dep,
  yaml_dep,
  dependency('pugixml', include_type: 'system'),
  dependency('zlib', include_type: 'system'),
]
