"""Turn many candidate files into a feature table: batches, workers, resuming, shards and Dask."""
