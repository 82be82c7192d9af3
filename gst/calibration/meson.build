calibration_sources = files(
  'calibration.cpp',
  'document.cpp',
  'fields.cpp',
  'ini.cpp',
  'json.cpp',
  'lens.cpp',
  'map_file.cpp',
  'xml.cpp',
  'yaml.cpp',
)

calibration_deps = [json_dep, yaml_dep, dependency('pugixml', include_type: 'system')]
