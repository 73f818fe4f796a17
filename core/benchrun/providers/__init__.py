"""The built-in providers, one module each, and the HTTP code that they share."""
