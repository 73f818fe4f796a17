"""The built-in file formats. Every module here is registered, and implements `benchrun_readers`."""
