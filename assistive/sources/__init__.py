"""Built-in frame sources, registered through the same hook as third-party sources."""

from typing import Any

from assistive.plugin_api.hookspecs import hookimpl


@hookimpl
def assistive_sources() -> list[Any]:
    from assistive.sources.frame_directory import FrameDirectory
    from assistive.sources.photos import Photos
    from assistive.sources.realsense import RealSenseCamera, RealSenseRecording
    from assistive.sources.simulated import SimulatedWalk
    from assistive.sources.tum import TumDirectory
    from assistive.sources.video import VideoFile, Webcam

    cameras_and_datasets = [RealSenseCamera, FrameDirectory, TumDirectory, RealSenseRecording]
    return [*cameras_and_datasets, Photos, VideoFile, Webcam, SimulatedWalk]
