"""Hook specifications, plugin base classes and the registry."""
