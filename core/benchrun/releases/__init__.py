"""The release commands: `check`, `freeze`, `diff` and `split`."""
