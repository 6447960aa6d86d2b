"""`python -m floodvit.train`, the same as `floodvit train`."""

import sys

from floodvit.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
