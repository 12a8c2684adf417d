"""`python -m dc_tf` is `dc-tf`."""

import sys

from dc_tf.cli.main import main

sys.exit(main())
