"""The built-in log formats. Every module here is registered for `benchrun_log_formats`."""
