"""Types lines into an interactive bash or zsh on a pseudo-terminal, and prints the words that each then has.

Usage: press_tab.py SHELL SET-UP LINE...

The shell first runs SET-UP. In a LINE, <TAB> stands for that key. Each line gives one line of output, with each word
as the shell would pass it, in brackets. A line that ends in <SHOWS>TEXT gives TEXT once the terminal shows that.
"""

import os
import pty
import re
import signal
import sys

PROMPT = b"ready>"


def read_until(terminal: int, wanted: bytes) -> bytes:
    shown = b""
    while wanted not in shown:
        try:
            shown += os.read(terminal, 65536)
        except OSError:
            sys.exit(f"the terminal never showed {wanted!r}, but only {shown!r}")
    return shown


def give_up(_signal: int, _frame: object) -> None:
    raise TimeoutError


def main() -> None:
    shell, set_up, *lines = sys.argv[1:]
    child, terminal = pty.fork()
    if child == 0:
        os.environ.update(TERM="vt100", COLUMNS="200", LINES="200", HISTFILE="", INPUTRC="/dev/null", SET_UP=set_up)
        os.execvp(shell, [shell, "--norc" if shell == "bash" else "--no-rcs", "-o", "emacs", "-i"])
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(120)
    # The quotes keep the echo of this line from looking like its output.
    show = r"""show() { printf 'wor''ds:'; printf '[%s]' "$@"; printf ':e''nd\n'; }"""
    os.write(terminal, f"""{show}; eval "$SET_UP"; PS1='rea''dy>'\n""".encode())
    read_until(terminal, PROMPT)
    for line in lines:
        keys, _, awaited = line.replace("<TAB>", "\t").partition("<SHOWS>")
        os.write(terminal, keys.encode())
        if awaited:
            read_until(terminal, awaited.encode())
        os.write(terminal, b"\x01show \r")
        shown = read_until(terminal, b":end")
        if PROMPT not in shown.partition(b":end")[2]:
            read_until(terminal, PROMPT)
        words = re.findall(rb"words:(.*):end", shown, re.DOTALL)[0]
        print(awaited or words.decode().replace("\r\n", "\\n"))
    os.close(terminal)
    os.waitpid(child, 0)


if __name__ == "__main__":
    main()
