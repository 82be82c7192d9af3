tests_option = get_option('tests')
if tests_option.disabled()
  subdir_done()
endif

if get_option('gstreamer')
  subdir('harness')
endif
