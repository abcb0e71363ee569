"""The `Scene` that detectors read, and its derived views."""
