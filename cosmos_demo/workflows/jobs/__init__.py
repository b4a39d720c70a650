"""Generate in bulk: read job files, check every job, and run those that have no result yet."""
