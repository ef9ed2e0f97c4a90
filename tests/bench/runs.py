"""Times whole commands in paired turns, and writes a line of JSON for each run; see scripts/bench.

Every run is a new process, so each pass is a block of its own. The folder "output" is removed before each run.
"""

import argparse
import json
import os
import pathlib
import random
import shlex
import shutil
import subprocess
import sys
import time

import paired


def measure(command):
    # Linux starts a child's peak memory at its parent's, so the parent is GNU time, which is small, and not Python.
    timed = ["time", "--format=%M", "--output=peak", *shlex.split(command)]
    shutil.rmtree("output", ignore_errors=True)
    with open("run.log", "w") as log:
        began = time.monotonic()
        _, status, used = os.wait4(subprocess.Popen(timed, stdin=subprocess.DEVNULL, stdout=log, stderr=log).pid, 0)
        seconds = time.monotonic() - began
    if status:
        sys.exit(f"{command} has failed:\n{pathlib.Path('run.log').read_text()[-3000:]}")
    megabytes = int(pathlib.Path("peak").read_text()) / 1024
    return {"seconds": seconds, "seconds of CPU": used.ru_utime + used.ru_stime, "peak MB": megabytes}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, required=True, help="seconds, but two passes are always made")
    parser.add_argument("workload", help="its name in the table")
    parser.add_argument("variants", nargs="+", metavar="NAME=COMMAND")
    arguments = parser.parse_args()
    began = time.monotonic()
    orders = paired.balanced_orders([variant.split("=", 1) for variant in arguments.variants], random)
    for block, order in enumerate(orders):
        # An order and its reverse belong together.
        if block > 0 and block % 2 == 0 and (time.monotonic() - began) * (block + 2) / block > arguments.duration:
            break
        for name, command in order:
            line = {"workload": arguments.workload, "variant": name, "block": block, "pass": 0}
            print(json.dumps(line | {"figures": measure(command)}), flush=True)


if __name__ == "__main__":
    main()
