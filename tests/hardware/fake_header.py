"""A fake of the kernel's GPIO device, for use with the real Jetson.GPIO.

Each output level is appended to `levels`. An input reads low while `low-LINE` exists.
"""

import fcntl
import os
import time

CHIP_PATH = "/dev/gpiochip0"
CHIP_INFO, GET_HANDLE, GET_VALUES, SET_VALUES = 0x8044B401, 0xC16CB403, 0xC040B408, 0xC040B409
OUTPUT_FLAG = 2
LINE_BY_PIN = {29: 105, 31: 106, 33: 43, 11: 112, 13: 122, 15: 85, 16: 126}


def install_gpio_chip(directory):
    os.environ["JETSON_MODEL_NAME"] = "JETSON_ORIN_NANO"
    access, listdir, open_, ioctl, line_by_descriptor = os.access, os.listdir, os.open, fcntl.ioctl, {}

    def record_level(line, level):
        descriptor = open_(f"{directory}/levels", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(descriptor, f"{time.monotonic()} {line} {level}\n".encode())
        os.close(descriptor)

    def fake_ioctl(descriptor, request, *args):
        if request == CHIP_INFO:
            args[0].label = b"tegra234-gpio"
        elif request == GET_HANDLE:
            args[0].fd = open_(os.devnull, os.O_RDONLY)
            line_by_descriptor[args[0].fd] = args[0].lineoffsets[0]
            if args[0].flags == OUTPUT_FLAG:
                record_level(args[0].lineoffsets[0], args[0].default_values[0])
        elif request == SET_VALUES:
            record_level(line_by_descriptor[descriptor], args[0].values[0])
        elif request == GET_VALUES:
            args[0].values[0] = not access(f"{directory}/low-{line_by_descriptor[descriptor]}", os.F_OK)
        else:
            return ioctl(descriptor, request, *args)
        return 0

    os.access = lambda path, *args, **kwargs: path == CHIP_PATH or access(path, *args, **kwargs)
    os.listdir = lambda path=".": ["gpiochip0"] if path == "/dev/" else listdir(path)
    os.open = lambda path, *args, **kwargs: open_(os.devnull if path == CHIP_PATH else path, *args, **kwargs)
    fcntl.ioctl = fake_ioctl
