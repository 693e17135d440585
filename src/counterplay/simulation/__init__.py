"""Playing episodes in batches, in this process or spread over several."""
