io_sources = files('events.cpp', 'line_file.cpp', 'overlay.cpp', 'report.cpp', 'typesetter.cpp')
io_deps = [dependency('pangocairo', include_type: 'system')]
