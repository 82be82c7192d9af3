overlay_sources = files(
  'atlas.cpp',
  'captions.cpp',
  'crowding.cpp',
  'label.cpp',
  'overlay.cpp',
  'painter.cpp',
  'palette.cpp',
  'placer.cpp',
  'trails.cpp',
  'typesetter.cpp',
  'zone_figure.cpp',
)
