"""What outlives a process: the cache, warm starts and the `.tiree` format."""
