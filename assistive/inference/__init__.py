"""A frozen backbone that runs once per frame, and small heads on its patch features."""
