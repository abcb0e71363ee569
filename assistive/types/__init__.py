"""The records that pipeline stages exchange: frames, findings, alerts and settings."""
