"""Marks an MP4 as phones do. GStreamer 1.24's mp4mux cannot."""

import struct


def mark_as_sideways(path):
    """Players must then turn its first track by 90 degrees, clockwise."""
    content = bytearray(path.read_bytes())
    matrix = content.index(b"tkhd") + 44
    struct.pack_into(">5i", content, matrix, 0, 1 << 16, 0, -1 << 16, 0)
    path.write_bytes(content)
    return path
