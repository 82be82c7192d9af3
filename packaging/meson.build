# Where each part is installed, and how it finds the others from there. They do so by relative
# paths, so an installation can be moved as a whole.
is_wheel = get_option('wheel')
prefix = get_option('prefix')
package_dir = python.found() ? python.get_install_dir(pure: false) / 'cudavision' : prefix

gst_plugin_dir = ''
if get_option('gstreamer')
  gstreamer = dependency('gstreamer-1.0', version: '>= 1.24', required: false)
  assert(
    gstreamer.found(),
    'pkg-config finds no GStreamer 1.24 or newer. Install it with its headers, as docs/installing.md '
    + 'tells, or leave out the plugins with -Dgstreamer=false (for pip, -Csetup-args=-Dgstreamer=false).',
  )
  gst_plugin_dir = gstreamer.get_variable('pluginsdir')
endif

kernels_dir = prefix / get_option('libdir')
common_dir = kernels_dir / 'cudavision'
plugin_dir = kernels_dir / 'gstreamer-1.0'
torch_search = [torch_lib_dir]
if is_wheel
  kernels_dir = package_dir / 'lib'
  common_dir = kernels_dir
  plugin_dir = package_dir / 'gstreamer-1.0'
  # A torch that was there before may lie elsewhere. One that pip brought for the build is deleted.
  torch_search = ['$ORIGIN/../../torch/lib'] + (get_option('torch_dir') == '' ? [] : torch_search)
elif get_option('plugin_dir') != ''
  plugin_dir = prefix / get_option('plugin_dir')
elif prefix == fs.expanduser('~/.local')
  plugin_dir = prefix / 'share/gstreamer-1.0/plugins'
elif gst_plugin_dir != '' and (prefix == '/usr/local' or gst_plugin_dir.startswith(prefix / ''))
  # A distribution's GStreamer does not look in the default prefix.
  plugin_dir = gst_plugin_dir
endif

# Libraries that came as Python packages are looked for there. A wheel's lie beside it.
package_args = [
  '-DPACKAGES_AT_BUILD="@0@"'.format(
    python.found() and not is_wheel ? python.get_path('platlib') : '/nonexistent',
  ),
  '-DPACKAGES_FROM_PLUGINS="@0@"'.format(fs.relative_to(fs.parent(package_dir), plugin_dir)),
]

# For each kind of target: its folder, the folders of our libraries that it loads, and of others'.
installing = {}
foreach kind, place : {
  'common': [common_dir, [kernels_dir], []],
  'plugin': [plugin_dir, [kernels_dir, common_dir], []],
  'torch module': [plugin_dir, [kernels_dir, common_dir], torch_search],
  # Python has loaded libtorch before it.
  'operations': [package_dir, [kernels_dir, common_dir], []],
}
  search = []
  foreach folder : place[1]
    search += '$ORIGIN' / fs.relative_to(folder, place[0])
  endforeach
  search += place[2]
  installing += {
    kind: {
      'install': true,
      'install_dir': place[0],
      'install_rpath': ':'.join(search),
      # meson-python packs the files as they lie in the build folder.
      'build_rpath': ':'.join(is_wheel ? search : place[2]),
      'install_tag': kind == 'operations' ? 'python-runtime' : 'runtime',
    },
  }
endforeach

if torch_dep.found() and python.found() and not is_wheel
  configure_file(
    input: 'cudavision.in',
    output: 'cudavision',
    configuration: {
      'PYTHON': python.full_path(),
      'PACKAGES': fs.relative_to(fs.parent(package_dir), prefix / get_option('bindir')),
    },
    install_dir: get_option('bindir'),
    install_mode: 'rwxr-xr-x',
    install_tag: 'python-runtime',
  )
  if gst_plugin_dir not in ['', plugin_dir]
    # The command looks here for plugins that GStreamer would not find by itself.
    install_symlink(
      'gstreamer-1.0',
      pointing_to: fs.relative_to(plugin_dir, package_dir),
      install_dir: package_dir,
      install_tag: 'python-runtime',
    )
  endif
endif

if get_option('gstreamer')
  summary({'Plugins': plugin_dir, 'GStreamer\'s own': gst_plugin_dir}, section: 'Folders')
endif
