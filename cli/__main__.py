import sys

from trackrecord.cli.main import main

sys.exit(main())
