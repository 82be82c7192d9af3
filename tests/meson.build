tests_option = get_option('tests')
if tests_option.disabled()
  subdir_done()
endif

if get_option('optimization') != '0'  # which is not worth timing
  subdir('bench')
endif
if get_option('gstreamer')
  subdir('harness')
endif
