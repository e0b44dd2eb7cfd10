"""Starts a helper process: `python -m logitd.jobs NICE`."""

import os
import sys
from contextlib import suppress
from pathlib import Path

if __name__ == "__main__":
    os.setpgid(0, 0)  # Ctrl-C is the worker's to handle, and one signal ends this process's children too
    # Predictions come first, for the processor and for memory. Threads inherit this, so it precedes imports.
    os.nice(int(sys.argv[1]))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    # polars keeps freed memory for a second, which is as long as a table takes to become a design.
    os.environ["_RJEM_MALLOC_CONF"] = "dirty_decay_ms:0,muzzy_decay_ms:0"

    from logitd.jobs.line import main

    main()
