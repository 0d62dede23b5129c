import sys

from monai_nodule.cli.main import main

sys.exit(main())
