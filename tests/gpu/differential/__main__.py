"""The long run. A process that meets a fault is replaced, since the fault stays in its context."""

import argparse
import multiprocessing
import os
import time
from collections import Counter

import torch

import cubind

from . import KINDS, check


def outcome(kind, seed):
    try:
        check(kind, seed)
        result = "right", ""
    except AssertionError as error:
        result = "wrong", error
    except (ValueError, cubind.Error) as error:
        result = "refused", error
    except Exception as error:
        result = "fault", repr(error)
    try:
        torch.cuda.synchronize()
    except RuntimeError as error:
        result = "fault", f"{error}"[:60] + f" {result[1]}"
    return result


def work(kinds, taken, current, results, options):
    torch.backends.cudnn.enabled = False
    torch.set_num_threads(1)
    while time.time() < options.end:
        with taken.get_lock():
            current.value, taken.value = taken.value, taken.value + 1
        seed, position = divmod(current.value, len(kinds))
        if seed >= options.count:
            break
        name, detail = outcome(kinds[position], options.first + seed)
        if name != "right":
            text = " ".join(str(detail).split())[:700]
            print(f"{name}: {kinds[position]} {options.first + seed}: {text}\n", end="", flush=True)
        results.put((kinds[position], name))
        if name == "fault":
            os._exit(1)
    os._exit(0)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("kinds", nargs="*", default=[*KINDS])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="problems of each kind")
    parser.add_argument("--seconds", type=float, default=3600, help="after which none begins")
    options, forks = parser.parse_args(), multiprocessing.get_context("fork")
    options.end, kinds = time.time() + options.seconds, options.kinds
    taken, results, counts = forks.Value("i", 0), forks.SimpleQueue(), Counter()

    def start():
        current = forks.Value("i", 0)
        worker = forks.Process(target=work, args=(kinds, taken, current, results, options))
        worker.start()
        return worker, current

    workers = dict(start() for _ in range(len(os.sched_getaffinity(0))))
    while workers:
        time.sleep(0.1)
        for worker in [each for each in workers if not each.is_alive()]:
            seed, position = divmod(workers.pop(worker).value, len(kinds))
            if worker.exitcode < 0:
                print(f"crash: {kinds[position]} {options.first + seed}", flush=True)
                counts[kinds[position], "fault"] += 1
            workers.update([start()] if worker.exitcode else [])
        while not results.empty():
            counts[results.get()] += 1
    for kind in kinds:
        print(kind, {name: counts[kind, name] for name in ("right", "refused", "wrong", "fault")})
    return any(name in ("wrong", "fault") and count for (_, name), count in counts.items())


raise SystemExit(main())
