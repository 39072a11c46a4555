"""What users ask for: a run, a sweep, a leaderboard, and their results."""
