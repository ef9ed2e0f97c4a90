"""Usage: churn.py SECONDS     Starts and ends threads, forks, recurses and frees code, and exits with 7.
       churn.py check <ROWS  Checks dump-recording's samples of that, and prints how many stacks there were.

Each call of a function of this file is on a line that names it, so a stack that never was can be told.
"""

import ast
import functools
import os
import sys
import threading
import time


def leaf_a():
    return 1


def leaf_b():
    return 2


def inner_a():
    return leaf_a()


def inner_b():
    return leaf_b()


def yields():
    for _ in range(3):
        yield leaf_a()


def tight():
    for _ in range(300):
        inner_a()
        inner_b()
        sum(yields())


def recurse(depth):
    if depth:
        recurse(depth - 1)
    else:
        tight()


def made_and_freed(number):
    """Each function has the sizes of the one before, so it gets that one's addresses."""
    scope = {}
    source = "\n" * number + f"def made_{number}(): return sum(range(3000))"
    exec(compile(source, f"<made {number}>", "exec"), scope)
    scope.pop(f"made_{number}")()


def forks():
    child = os.fork()
    if child == 0:
        recurse(50)
        os._exit(3)
    assert os.waitpid(child, 0)[1] == 3 << 8


def forever():
    while True:
        recurse(20)
        time.sleep(0.001)


def churn(seconds):
    import sim_gpu

    sim_gpu.open_gpu()
    # Frames change during a read only if the sampling thread has a CPU of its own.
    cpus = sorted(os.sched_getaffinity(0))
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), cpus[:1] if int(thread) == os.getpid() else cpus[-1:])
    sys.setrecursionlimit(5000)
    sys.setswitchinterval(0.0005)
    # It is still at work while the interpreter shuts down.
    threading.Thread(target=forever, daemon=True).start()
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sim_gpu.launch(10)
        threads = [threading.Thread(target=recurse, args=(depth,)) for depth in (0, 100, 400)]
        for thread in threads:
            thread.start()
        recurse(2000)
        for number in range(10, 60):
            made_and_freed(number)
        forks()
        for thread in threads:
            thread.join()
    sys.exit(7)


@functools.cache
def source_of(file):
    """Its lines, and the name and the lines of each of its functions and classes."""
    with open(file, encoding="utf-8") as opened:
        text = opened.read()
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    found = [node for node in ast.walk(ast.parse(text)) if isinstance(node, kinds)]
    return text.split("\n"), [
        (node.name, min(part.lineno for part in [node, *node.decorator_list]), node.end_lineno) for node in found
    ]


def exists(function, file, line):
    if file.startswith("<made "):
        number = int(file[6:-1])
        return function in (f"made_{number}", "<module>") and line in (0, 1, number + 1)
    if file.startswith("<"):
        return file.startswith(("<frozen ", "<string>"))
    if not os.path.exists(file):
        return False
    lines, functions = source_of(file)
    if function.startswith("<"):
        return line <= len(lines)
    return any(name == function and (line == 0 or first <= line <= last) for name, first, last in functions)


def calls(caller, callee):
    function, file, line = caller
    if callee[1].startswith("<made "):
        return function == "made_and_freed"
    if not callee[1].endswith("churn.py") or callee[0].startswith("<"):
        return not function.startswith(("leaf_", "inner_")) and function not in ("tight", "recurse", "yields")
    if not file.endswith("churn.py"):
        return function == "run" and callee[0] in ("recurse", "forever")
    return f"{callee[0]}(" in source_of(file)[0][line - 1]


def check():
    stacks = 0
    for row in sys.stdin:
        fields = row.rstrip("\n").split("\t")
        if fields[0] != "sample" or not fields[10]:
            continue
        parts = [frame.split("@", 1) for frame in fields[10].split(";")]
        frames = [(name, place.rsplit(":", 1)[0], int(place.rsplit(":", 1)[1])) for name, place in parts]
        wrong = [frame for frame in frames if not exists(*frame)]
        wrong += [frames[at : at + 2] for at in range(len(frames) - 1) if not calls(*frames[at : at + 2])]
        if "cut" not in fields[6] and frames[0][1].endswith("churn.py") and frames[0][0] != "<module>":
            wrong.append(("no caller", frames[0]))
        if wrong:
            print("invented:", wrong[0])
        stacks += 1
    print(stacks)


if sys.argv[1] == "check":
    check()
else:
    churn(float(sys.argv[1]))
