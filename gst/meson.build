gst_deps = []
foreach library : ['', '-base', '-video', '-cuda', '-analytics']
  gst_deps += dependency(f'gstreamer@library@-1.0', version: '>= 1.24', include_type: 'system')
endforeach

gst_dep = declare_dependency(
  compile_args: [
    '-DGST_USE_UNSTABLE_API',
    '-DPACKAGE="cudavision"',
    '-DVERSION="@0@"'.format(meson.project_version()),
  ],
  dependencies: [gst_deps, cuda_headers_dep, readers_headers_dep, dependency('dl')],
)

subdir('common')
subdir('calibration')
subdir('kernel')
subdir('overlay')
subdir('regions')
subdir('report')
subdir('source')
subdir('filters')
subdir('infer')
