"""The parts of the provider `hf` that load and run a model."""
