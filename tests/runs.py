"""Helpers for tests that run the command line in processes of its own."""

import hashlib
import sys
import time

EIGENPOSE = [sys.executable, "-m", "eigenpose.scripts"]


def contents(folder):
    """Every file under a folder, with a digest of its bytes."""
    files = (file for file in folder.rglob("*") if file.is_file())
    return {str(f.relative_to(folder)): hashlib.sha1(f.read_bytes()).hexdigest() for f in files}


def chunk_files(array_folder):
    return list(array_folder.glob("c.*[0-9]"))


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.002)
