"""The shipped heads, as package data."""
