import sys

from cudavision.cli import main

sys.exit(main())
