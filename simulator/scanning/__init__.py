"""Detection on recordings."""

from simulator.scanning.findings import Hole, Scan
from simulator.scanning.learning import train_on_labels
from simulator.scanning.scan import scan

__all__ = ["Hole", "Scan", "scan", "train_on_labels"]
