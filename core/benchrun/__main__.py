"""Runs the command line for `python -m benchrun`."""

import sys

from benchrun.cli.main import main

sys.exit(main())
