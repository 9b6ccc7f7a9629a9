"""Running code in a Python process of its own."""

import os
import subprocess
import sys


def python(code, **environment):
    """What it prints."""
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | environment, check=True, capture_output=True, text=True
    ).stdout
