"""The operator's settings. Each field is a flag of `shardctl run` and a METALSHARD_* variable."""
