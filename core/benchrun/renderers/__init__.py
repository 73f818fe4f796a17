"""Turn results into text. Nothing here computes a statistic."""
