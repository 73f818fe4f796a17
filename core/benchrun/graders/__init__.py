"""The built-in graders. Every module here is registered as a plugin."""
