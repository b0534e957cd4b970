import sys

from ppca.cli.main import main

sys.exit(main())
