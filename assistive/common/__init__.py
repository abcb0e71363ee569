"""Errors, file output, input validation and translation."""
