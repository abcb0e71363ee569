"""The ground ahead: height grid, drops, kerbs and stairs."""
