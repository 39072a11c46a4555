"""From a detector to a model: fit it, calibrate it, and do neither twice."""
