"""Write files and show progress, for any layer that produces output."""
