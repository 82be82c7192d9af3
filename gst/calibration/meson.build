calibration_sources = files(
  'balance.cpp',
  'calibration.cpp',
  'distortion.cpp',
  'document.cpp',
  'fields.cpp',
  'ini.cpp',
  'json.cpp',
  'lens.cpp',
  'map_file.cpp',
  'xml.cpp',
  'yaml.cpp',
)

calibration_deps = [
  dependency('nlohmann_json', include_type: 'system'),
  dependency('pugixml', include_type: 'system'),
  dependency('yaml-cpp', version: '>= 0.7', include_type: 'system'),
]
