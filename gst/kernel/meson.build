kernel_sources = files('element.cpp')
kernel_deps = []
