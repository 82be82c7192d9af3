# All that the plugins share. Each folder uses only those before it.
common_lib = shared_library(
  'cudavision-common',
  files('errors.cpp', 'object.cpp', 'property.cpp', 'stats.cpp'),
  files(
    '../gpu/caps.cpp',
    '../gpu/driver.cpp',
    '../gpu/frame_pool.cpp',
    '../gpu/gpu.cpp',
    '../gpu/gpu_choice.cpp',
    '../gpu/mapped_frame.cpp',
    '../gpu/neighbours.cpp',
    '../gpu/pools.cpp',
    '../gpu/spares.cpp',
  ),
  files(
    '../meta/detector_watch.cpp',
    '../meta/label_set.cpp',
    '../meta/scene.cpp',
    '../meta/scene_copying.cpp',
    '../meta/scene_detections.cpp',
    '../meta/scene_results.cpp',
    '../meta/scene_tracks.cpp',
    '../meta/scene_zones.cpp',
  ),
  files(
    '../element/annotator.cpp',
    '../element/filter.cpp',
    '../element/outbox.cpp',
    '../element/runner.cpp',
  ),
  link_whole: readers_lib,
  dependencies: gst_dep,
  implicit_include_directories: false,
  override_options: light_optimization,
  kwargs: installing['common'],
)

common_dep = declare_dependency(link_with: common_lib, dependencies: gst_dep)
