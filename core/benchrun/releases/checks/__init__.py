"""The checks named `release.*`. Each module implements `benchrun_checks`."""
