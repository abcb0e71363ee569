"""Loads, validates and edits profiles."""
