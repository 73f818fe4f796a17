"""The built-in sandboxes, in which `code_tests` runs programs."""
