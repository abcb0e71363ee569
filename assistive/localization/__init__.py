"""The camera's height, tilt and motion, and whether its view is usable."""
