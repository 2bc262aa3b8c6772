"""Baselines: `library` stores them, `checking` opens problems for departures, and `fixing` plans the fix.

Nothing here writes to AWS: a fix is an ordinary planned change.
"""
