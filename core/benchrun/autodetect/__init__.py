"""Infers a benchmark from records, for `new --from` and for `check` with no configuration."""
