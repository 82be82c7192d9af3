report_sources = files(
  'backlog.cpp',
  'changes.cpp',
  'courier.cpp',
  'destination.cpp',
  'jpeg/encoder.cpp',
  'jpeg/on_cpu.cpp',
  'jpeg/on_gpu.cpp',
  'json_writer.cpp',
  'line_file.cpp',
  'line_writer.cpp',
  'replay.cpp',
  'report.cpp',
  'result_lines.cpp',
  'saved_objects.cpp',
  'snapshots.cpp',
)
report_deps = []

foreach option, link : {
  'mqtt': ['libmosquitto', '>= 2.0', 'mosquitto.h', 'mqtt.cpp'],
  'http': ['libcurl', '>= 7.87', 'curl/curl.h', 'webhook.cpp'],
}
  wanted = get_option(option)
  library = dependency(link[0], version: link[1], required: wanted, include_type: 'system')
  # A trimmed installation can have a library's pkg-config file and not the library.
  is_built = library.found() and wanted.require(
    cpp.links('#include <@0@>\nint main() {}'.format(link[2]), dependencies: library, name: link[0]),
    error_message: 'pkg-config lists @0@, but its files are missing.'.format(link[0]),
  ).allowed()
  if is_built
    report_sources += files(link[3])
    report_deps += declare_dependency(compile_args: '-DHAVE_' + option.to_upper(), dependencies: library)
  endif
  summary(option.to_upper(), is_built, section: 'cudareport', bool_yn: true)
endforeach
