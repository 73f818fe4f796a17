"""Run one task over many shards: in this process, in local processes, or on a Dask cluster."""
