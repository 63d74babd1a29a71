"""`python -m bridge` is the `simreal` command."""

import sys

from bridge.cli import main

sys.exit(main())
