"""The data types that all layers share. This package does no file I/O."""
