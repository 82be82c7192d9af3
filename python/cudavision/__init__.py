"""Model export and the demo for cudavision's GStreamer elements."""
