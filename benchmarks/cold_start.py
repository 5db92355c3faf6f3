"""Measure in a new process that finds no compiled code."""

import json
import os
import subprocess
import sys
import tempfile


def caches_in(folder):
    """The environment variables that keep compiled code in that folder."""
    return {"PYTENSOR_FLAGS": f"base_compiledir={folder}", "NUMBA_CACHE_DIR": folder}


def cold(script, *arguments):
    """The JSON on the last line that ``script --measure`` prints."""
    command = [sys.executable, script, "--measure", *arguments]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | caches_in(cache)
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])
