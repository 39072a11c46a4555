"""A network over time: the clock, the SimPy engine, and what a run achieved."""
