"""The search for emissions in time and frequency."""
