"""Where a training's rows live: in memory, on disk or on Dask workers."""
