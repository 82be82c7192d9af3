tests_option = get_option('tests')
if tests_option.disabled()
  subdir_done()
endif

subdir('bench')
if get_option('gstreamer')
  subdir('harness')
endif
