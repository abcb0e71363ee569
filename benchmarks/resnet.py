"""The convolutions of ResNet-18 at 640x480, the backbone of the thesis's Method C, with random weights."""

import numpy as np

from assistive import GraphBuilder


def build_resnet18():
    builder, rng = GraphBuilder(), np.random.default_rng(0)
    add_node = builder.add_node

    def add_conv(x, in_channels, out_channels, size, stride):
        weight = rng.normal(0, (in_channels * size * size) ** -0.5, (out_channels, in_channels, size, size))
        return add_node("Conv", x, weight, strides=[stride] * 2, pads=[size // 2] * 4)

    x = add_node("Relu", add_conv("image", 3, 64, 7, 2))
    x = add_node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    in_channels = 64
    for channels in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = channels // in_channels
        y = add_conv(
            add_node("Relu", add_conv(x, in_channels, channels, 3, stride)), channels, channels, 3, 1
        )
        shortcut = x if stride == 1 else add_conv(x, in_channels, channels, 1, 2)
        x, in_channels = add_node("Relu", add_node("Add", y, shortcut)), channels
    return builder.serialize("resnet18", {"image": [1, 3, 480, 640], "features": None})
