import sys
import warnings

import cubind

from . import CASES

warnings.simplefilter("error", cubind.LayoutWarning)
CASES[sys.argv[1]]()
