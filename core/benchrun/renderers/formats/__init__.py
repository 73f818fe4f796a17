"""The built-in output formats. Every module here is registered as a plugin.

All of them are imported as soon as a command writes any output. So each imports a slow library
only in the function that needs it, and the classes of results only for type checking.
"""
