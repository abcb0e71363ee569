"""A wearable guide for blind and low-vision people. This module is the whole public API.

`__init__.pyi` lists the names. Each is imported on first use, which keeps `assistive --help` fast.
"""

import os

import lazy_loader

# ONNX Runtime sends telemetry and stores a device id unless this is set before its import.
# Plugins load after this module, and child processes inherit the variable.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
