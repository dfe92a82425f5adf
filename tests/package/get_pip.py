"""Puts pip into an empty virtual environment, in place of the script that ansible-test would download for that.

It takes the same arguments, and needs only the package index and a pip on PATH.
"""

import subprocess
import sys

if __name__ == "__main__":
    arguments = [argument for argument in sys.argv[1:] if argument not in ("--no-setuptools", "--no-wheel")]
    subprocess.run(["pip", "--python", sys.executable, "install", "--quiet", *arguments], check=True)
