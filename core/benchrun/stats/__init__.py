"""Standard errors, intervals, the bootstrap and paired tests, independent of any benchmark."""
