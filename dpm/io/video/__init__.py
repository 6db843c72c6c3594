"""Sequences of frames: videos, streams and cameras through PyAV, and the pages of a TIFF."""

from dpm.io.video.frames import Frame, Video
from dpm.io.video.reading import VIDEO_SUFFIXES, has_frames, reading_video
from dpm.io.video.writing import writing_video

__all__ = ["VIDEO_SUFFIXES", "Frame", "Video", "has_frames", "reading_video", "writing_video"]
