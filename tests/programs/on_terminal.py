"""Runs a command with stdout and stderr on a pseudo-terminal, and prints what that shows.

Usage: on_terminal.py [--columns N] [--background] [--stdout FILE] [--then TEXT COMMAND] -- COMMAND...

A line that was written over or wiped is printed too, after "wiped: ". The exit status is the command's.
"""

import argparse
import os
import pty
import re
import signal
import subprocess
import sys
import termios


def start(options: argparse.Namespace) -> int:
    """Runs in the child, which leads the terminal's session and is in its foreground."""
    termios.tcsetwinsize(0, (24, options.columns))
    if options.stdout:
        os.dup2(os.open(options.stdout, os.O_WRONLY | os.O_CREAT), 1)
    return subprocess.call(options.command, process_group=0 if options.background else None)


def print_screen(shown: str) -> None:
    line, column = "", 0
    for part in re.split(r"(\r\n|\r|\x1b\[K)", shown):
        if part == "\r\n":
            print(line)
            line, column = "", 0
        elif part == "\r":
            print(f"wiped: {line}\n" if line else "", end="")
            column = 0
        elif part == "\x1b[K":
            line = line[:column]
        else:
            line = line[:column] + part + line[column + len(part) :]
            column += len(part)
    print(f"left: {line}\n" if line else "", end="")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--columns", type=int, default=120)
    parser.add_argument("--background", action="store_true", help="as a shell runs a command that ends in &")
    parser.add_argument("--stdout", help="a file for it, in place of the terminal")
    parser.add_argument("--then", nargs=2, help="once the terminal shows the text, run the shell command")
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    child, terminal = pty.fork()
    if child == 0:
        os._exit(start(options))
    signal.alarm(120)
    shown = b""
    try:
        while block := os.read(terminal, 65536):
            shown += block
            if options.then and options.then[0].encode() in shown:
                subprocess.run(options.then[1], shell=True, check=True)
                options.then = None
    except OSError:
        pass  # Linux's way to say that the other side has closed
    print_screen(shown.decode())
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


if __name__ == "__main__":
    main()
