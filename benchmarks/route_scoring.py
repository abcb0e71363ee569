"""Runs the engine along a route, and scores its alerts and its pose against the ground truth."""

import math
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

import scenes
from assistive import Engine, load_profile
from assistive.simulator import simulate
from route_families import EXPECTED_CUES, make_route

MIN_WARNING_M = 1.8
"""The smallest alert distance that a profile can set."""
MAX_DISTANCE_ERROR_M = 0.25
"""About the length of a foot."""
MAX_RANGE_M = 4.5
"""A farther hazard is not in view, and no alert is attributed to it: profiles warn within 4 m."""
FAULT_TIMEOUT_S = 3.0
"""The time allowed for a fault alert, from when the fault is fully developed."""
POSE_INTERVAL_S = 2.0
"""The interval of the relative pose error: about the lead time of a warning."""


@dataclass
class Result:
    seed: int
    description: str
    duration_s: float
    has_imu: bool
    checks: dict[str, bool] = field(default_factory=dict)
    counts: Counter = field(default_factory=Counter)
    """The number of unexpected alerts, by category."""
    pose_errors: list[tuple[float, float]] = field(default_factory=list)
    """Degrees and metres for each interval. NaN marks an interval without a pose at one of its ends."""


def evaluate_route(family, seed, verbose=False):
    route = make_route(family, seed)
    walk = route.walk
    result = Result(seed, describe_route(route), sum(leg.seconds for leg in walk.legs), walk.sensor.imu)
    if verbose:
        print(result.description, *route.hazards, *walk.mount_events, sep="\n")
    alerts, transforms, visible = [], [], set()
    with closing(Engine(load_profile(scenes.DEPTH_ONLY), "obstacle")) as engine:
        for frame, pose in simulate(walk):
            step = engine.step(frame)
            alerts += [(alert, pose) for alert in step.alerts]
            visible |= {hazard for hazard in route.hazards if is_in_view(hazard, pose, frame.intrinsics)}
            estimate = getattr(getattr(step.scene, "pose", None), "transform", None)
            transforms.append((None if estimate is None else np.array(estimate), pose.camera))
            if verbose:
                print_step(route, step, pose, frame.index % round(walk.sensor.fps) == 0)
    if route.fault:
        result.checks = check_fault(route, alerts)
    else:
        result.counts = count_unexpected_alerts(route, alerts)
        for hazard in visible:
            checks = check_hazard(hazard, alerts)
            group = "low box" if hazard.name == "low box" else "drop or flight"
            result.checks |= checks | {f"all checks, {group}": all(checks.values())}
    # A rotation or a depth scale changes the camera axes or the unit of the estimate.
    if route.fault not in ("rotation", "scale"):
        result.pose_errors = compute_pose_errors(transforms, round(POSE_INTERVAL_S * walk.sensor.fps))
    return result


def describe_route(route):
    walk, sensor = route.walk, route.walk.sensor
    features = {"IMU": sensor.imu, "colour": sensor.colour, "texture": walk.texture, "cane": walk.cane}
    camera = f"{sensor.width}x{sensor.height} at {sensor.fps:.0f} fps, noise {sensor.noise:.3f}"
    mount = f"mount {walk.mount_m:.2f} m, tilt {walk.tilt_deg:.0f}"
    scale = [f"depth x{sensor.depth_scale:g}"] * (sensor.depth_scale != 1)
    return ", ".join([*route.tags, *scale, camera, mount, *(name for name, on in features.items() if on)])


def print_step(route, step, pose, print_pose):
    truth = "".join(f" {hazard.name} at {hazard.point[1] - pose.y:.2f} m" for hazard in route.hazards)
    if print_pose:
        yaw_deg = math.degrees(math.atan2(pose.camera[0, 2], pose.camera[1, 2]))
        camera = f"camera z {pose.camera[2, 3]:.2f} yaw {yaw_deg:.0f}"
        print(f"{step.time:5.1f} s  x {pose.x:.2f} y {pose.y:.2f} speed {pose.speed_mps:.1f} {camera}{truth}")
    for alert in step.alerts:
        distance_m = alert.finding and alert.finding.distance_m
        distance = "" if distance_m is None else f" at {distance_m:.2f} m"
        print(
            f"{step.time:5.1f} s  {alert.type.upper()} {alert.text!r}{distance}{truth and '; truth:'}{truth}"
        )


def is_in_view(hazard, pose, intrinsics):
    x, y, z = (hazard.point - pose.camera[:3, 3]) @ pose.camera[:3, :3]
    if z <= 0 or hazard.point[1] - pose.y > MAX_RANGE_M:
        return False
    column, row = intrinsics.fx * x / z + intrinsics.cx, intrinsics.fy * y / z + intrinsics.cy
    return 0 <= column < intrinsics.width and 0 <= row < intrinsics.height


def is_alert_for(hazard, alert, pose):
    return (
        alert.type == "alert"
        and 0 < hazard.point[1] - pose.y <= MAX_RANGE_M
        and any(
            alert.cue.kind == kind and state in (None, alert.cue.state)
            for kind, state in EXPECTED_CUES[hazard.name]
        )
    )


def check_hazard(hazard, alerts):
    """Check the first alert of the first approach and, after a pause, the first alert of the second."""
    matches = [(a, hazard.point[1] - pose.y) for a, pose in alerts if is_alert_for(hazard, a, pose)]
    away_s, return_s = hazard.pause_s or (math.inf, math.inf)
    first = [match for match in matches if match[0].time < away_s][:1]
    second = [match for match in matches if match[0].time >= return_s][:1]
    checks = {"announced in time": bool(first) and first[0][1] >= MIN_WARNING_M}
    if hazard.pause_s:
        checks["announced again after the pause"] = bool(second)
    if errors_m := [abs(alert.finding.distance_m - true_m) for alert, true_m in first + second]:
        checks["distance within 25 cm"] = max(errors_m) <= MAX_DISTANCE_ERROR_M
    return checks


def check_fault(route, alerts):
    start_s, end_s = route.fault_interval_s
    is_announced = any(a.type == "fault" and start_s <= a.time <= end_s + FAULT_TIMEOUT_S for a, _ in alerts)
    is_compensated = all(all(check_hazard(hazard, alerts).values()) for hazard in route.hazards)
    return dict.fromkeys(("announced or compensated", route.fault), is_announced or is_compensated)


def count_unexpected_alerts(route, alerts):
    counts = Counter({"false drop or stairs alerts": 0, '"Floor not seen" alerts': 0, "false faults": 0})
    for alert, pose in alerts:
        counts["false faults"] += alert.type == "fault"
        if alert.type == "alert" and not any(is_alert_for(hazard, alert, pose) for hazard in route.hazards):
            counts["false drop or stairs alerts"] += alert.cue.kind in ("drop", "stairs")
            counts['"Floor not seen" alerts'] += (alert.cue.kind, alert.cue.state) == ("surface", "unknown")
    return counts


def compute_pose_errors(transforms, frame_offset):
    """Return `Result.pose_errors` for (estimated, true) transforms that are `frame_offset` frames apart."""
    errors = []
    for (start, true_start), (end, true_end) in zip(transforms, transforms[frame_offset:], strict=False):
        if start is None or end is None:
            errors.append((math.nan, math.nan))
            continue
        error = np.linalg.solve(np.linalg.solve(true_start, true_end), np.linalg.solve(start, end))
        angle = math.acos(np.clip((np.trace(error[:3, :3]) - 1) / 2, -1, 1))
        errors.append((math.degrees(angle), float(np.linalg.norm(error[:3, 3]))))
    return errors
