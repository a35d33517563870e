"""The scheduler is native code, so it lives with the CPU back end. This path leads there."""

import sys

from tinyiree.backends.cpu.scheduling import scheduler

sys.modules[__name__] = scheduler
