"""The folder that `train`, `add` and `export` write. It stands alone: it needs no index and no network."""
