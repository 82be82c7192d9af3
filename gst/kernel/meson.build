kernel_sources = files('element.cpp', 'file_watch.cpp')
kernel_deps = [jit_dep]
