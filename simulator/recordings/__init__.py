"""Radio captures on disk: read them whole and lazily, or refuse them with the cause."""

from simulator.recordings.reading import RAW_FORMATS, read
from simulator.recordings.recording import Recording, combine, from_array
from simulator.recordings.sigmf_files import write

__all__ = ["RAW_FORMATS", "Recording", "combine", "from_array", "read", "write"]
