"""The `compare` command: paired significance tests between runs on the same gold."""
