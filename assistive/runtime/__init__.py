"""The engine, the run loop, detector scheduling and the event log."""
