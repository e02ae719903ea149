import sys

from duckmine.cli.main import main

sys.exit(main())
