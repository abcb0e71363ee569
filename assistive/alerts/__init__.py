"""Selects alerts from tracks and faults, and builds their text. No I/O and no clock."""
