"""Runs code that can crash or hang outside the engine's thread, detects its failure and restarts it."""
