"""The data that commands return, with its integrity checks, redaction and migrations."""
