"""Usage: forbid.py refuse|kill COMMAND...   Runs it under a seccomp filter that forbids process_vm_readv."""

import ctypes
import os
import struct
import sys

CALL = {"x86_64": 310, "aarch64": 270}[os.uname().machine]
VERDICT = {"refuse": 0x00050001, "kill": 0x80000000}[sys.argv[1]]
LOAD, JUMP_IF_EQUAL, RETURN, ALLOW = 0x20, 0x15, 0x06, 0x7FFF0000
NO_NEW_PRIVILEGES, SET_SECCOMP, FILTER = 38, 22, 2

steps = [(LOAD, 0, 0, 0), (JUMP_IF_EQUAL, 0, 1, CALL), (RETURN, 0, 0, VERDICT), (RETURN, 0, 0, ALLOW)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
prctl.argtypes = [ctypes.c_int, ctypes.c_ulong, ctypes.c_char_p, ctypes.c_ulong, ctypes.c_ulong]
assert prctl(NO_NEW_PRIVILEGES, 1, None, 0, 0) == 0
assert prctl(SET_SECCOMP, FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
os.execvp(sys.argv[2], sys.argv[2:])
