"""Scores randomised routes. Usage: python benchmarks/routes.py FAMILY [COUNT [FIRST_SEED]] [--verbose]"""

import argparse
from contextlib import suppress
from functools import partial
from multiprocessing import Pool

import numpy as np

from route_families import FAMILIES
from route_scoring import POSE_INTERVAL_S, evaluate_route

MAX_LISTED_SEEDS = 40
"""Keeps the list of failing seeds to a few lines."""


def print_summary(family, results):
    hours = sum(result.duration_s for result in results) / 3600
    print(f"{family}: {len(results)} routes from seed {results[0].seed}, {hours * 60:.1f} minutes")
    for check in sorted({check for result in results for check in result.checks}):
        scored = [result for result in results if check in result.checks]
        failed = [result.seed for result in scored if not result.checks[check]]
        with_imu = [result.checks[check] for result in scored if result.has_imu]
        score = (
            f"{len(scored) - len(failed)} of {len(scored)} ({sum(with_imu)} of {len(with_imu)} with an IMU)"
        )
        print(f"  {check}: {score}. Failing seeds {failed[:MAX_LISTED_SEEDS]}")
    for category in results[0].counts:
        total = sum(result.counts[category] for result in results)
        failed = [result.seed for result in results if result.counts[category]]
        print(
            f"  {category}: {total}, {total / hours:.1f} per hour. Failing seeds {failed[:MAX_LISTED_SEEDS]}"
        )
    for label, has_imu in (("with an IMU", True), ("without an IMU", False)):
        print_pose_errors(label, [result for result in results if result.has_imu == has_imu])


def print_pose_errors(label, results):
    errors = np.reshape([error for result in results for error in result.pose_errors], (-1, 2))
    is_tracked = np.isfinite(errors[:, 0])
    if is_tracked.any():
        median, high = np.percentile(errors[is_tracked] * (1, 100), [50, 90], axis=0)
        print(
            f"  pose error over {POSE_INTERVAL_S:g} s {label}: median {median[0]:.1f}° {median[1]:.1f} cm,"
            f" 90th percentile {high[0]:.1f}° {high[1]:.1f} cm, no pose in {1 - is_tracked.mean():.1%}"
        )


def generate_results(arguments):
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.count)
    evaluate = partial(evaluate_route, arguments.family, verbose=arguments.verbose)
    if arguments.processes == 1 or arguments.verbose:
        yield from map(evaluate, seeds)
    else:
        with Pool(arguments.processes) as pool:
            yield from pool.imap(evaluate, seeds)


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Ctrl+C prints the score so far.")
    parser.add_argument("family", choices=FAMILIES)
    parser.add_argument("count", type=int, nargs="?", default=40)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--verbose", action="store_true", help="print every alert and the ground truth")
    arguments, results = parser.parse_args(), []
    with suppress(KeyboardInterrupt):
        for result in generate_results(arguments):
            results.append(result)
            failures = [check for check, passed in result.checks.items() if not passed]
            failures += [f"{count} {category}" for category, count in result.counts.items() if count]
            if failures:
                print(f"seed {result.seed} ({result.description}) fails: {'; '.join(failures)}", flush=True)
    if results:
        print_summary(arguments.family, results)


if __name__ == "__main__":
    main()
