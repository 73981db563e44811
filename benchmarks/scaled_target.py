"""The command on the model's clock, with each row standing for many: `scaled_target.py CLOCK SCALE ARGUMENTS`."""

import mmap
import sys
import time
from dataclasses import asdict
from functools import partialmethod
from pathlib import Path

from target_snowflake.cli import main
from target_snowflake.limits import Limits

with Path(sys.argv.pop(1)).open("r+b") as file:
    clock = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")
scale = int(sys.argv.pop(1))


def monotonic(real=time.monotonic):
    """Libraries keep the real clock, or their timeouts would fire as the model's leaps."""
    return clock[0] if sys._getframe(1).f_globals["__name__"].startswith("target_snowflake") else real()


time.monotonic = monotonic
# No setting reaches these, and they decide when files are cut and when a fast tap's rows load.
sizes = {name: size for name, size in asdict(Limits()).items() if name.endswith("_bytes") and isinstance(size, int)}
Limits.__init__ = partialmethod(Limits.__init__, workers=0, **{name: size // scale for name, size in sizes.items()})
main()
