"""Sent to a worker: a stand-in model whose instructions can be counted by reading it."""

import ctypes
import functools
import mmap
import os
import struct
import threading
from types import SimpleNamespace

from armbench.worker import inference

# Subtract one from the argument, and branch back unless that gave zero: two instructions a turn. Then return.
LOOPS = {
    "aarch64": struct.pack("<3I", 0xF1000400, 0x54FFFFE1, 0xD65F03C0),
    "armv7l": struct.pack("<3I", 0xE2500001, 0x1AFFFFFD, 0xE12FFF1E),
    "x86_64": bytes.fromhex("48ffcf75fbc3"),
}


def load(turns, on_another_thread=False):
    page = mmap.mmap(-1, mmap.PAGESIZE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    page.write(LOOPS[os.uname().machine])
    function = ctypes.CFUNCTYPE(None, ctypes.c_long)(ctypes.addressof(ctypes.c_char.from_buffer(page)))
    loop = functools.partial(function, turns)
    inference.model = SimpleNamespace(infer=_handed_over(loop) if on_another_thread else loop, page=page)


def _handed_over(work):
    asked, done = threading.Semaphore(0), threading.Semaphore(0)

    def serve():
        while asked.acquire():
            work()
            done.release()

    threading.Thread(target=serve, daemon=True).start()
    return lambda: (asked.release(), done.acquire())
