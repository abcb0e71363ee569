"""A fake `cv2.VideoCapture`. Device 2 returns five images each time it is opened, then disconnects."""

import time

import cv2
import numpy as np


class FakeWebcam:
    def __init__(self, device_index):
        self._remaining_count = 5 * (device_index == 2)

    def isOpened(self):
        return self._remaining_count > 0

    def read(self):
        time.sleep(0.05)
        self._remaining_count -= 1
        return self._remaining_count >= 0, np.random.default_rng().integers(0, 255, (48, 64, 3), np.uint8)

    def release(self):
        pass


def install_webcam():
    cv2.VideoCapture = FakeWebcam
