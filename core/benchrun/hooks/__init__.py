"""The plugin interface: the hook specifications, and the discovery and calling of plugins."""
