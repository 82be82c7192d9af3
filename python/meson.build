if not torch_dep.found() or not python.found()
  subdir_done()
endif

subdir('cudavision')
