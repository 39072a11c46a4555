"""Radio captures and power logs on disk: read them whole, or refuse them with the cause."""

from simulator.recordings.combining import combine
from simulator.recordings.power_log import PowerLog
from simulator.recordings.reading import RAW_FORMATS, read, read_samples
from simulator.recordings.recording import Recording, from_array
from simulator.recordings.sigmf_files import write

__all__ = [
    "RAW_FORMATS",
    "PowerLog",
    "Recording",
    "combine",
    "from_array",
    "read",
    "read_samples",
    "write",
]
