"""On PYTHONPATH, this installs the fake hardware of the directory $RIG in each product process."""

import os
import sys

if "RIG" in os.environ:
    import fake_header

    fake_header.install_gpio_chip(os.environ["RIG"])
    if sys.orig_argv[-2:] == ["assistive.supervision.child", "camera"]:
        import software_camera

        software_camera.install_camera(os.environ["RIG"])
    if sys.orig_argv[-2:] == ["assistive.supervision.child", "webcam"]:
        import fake_webcam

        fake_webcam.install_webcam()
