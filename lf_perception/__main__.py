"""``python -m lf_perception`` is ``lfp``; torchrun starts it this way."""

import sys

from lf_perception.cli.main import main

sys.exit(main())
