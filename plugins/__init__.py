"""The built-in plugins. Each imports only the public API of `assistive`."""
