"""`python -m floodvit.predict`, the same as `floodvit predict`."""

import sys

from floodvit.cli import main

if __name__ == "__main__":
    sys.exit(main(["predict", *sys.argv[1:]]))
