import sys

from . import CASES

CASES[sys.argv[1]]()
