"""Associates findings across frames."""
