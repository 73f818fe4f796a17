"""The building blocks of the layouts."""
