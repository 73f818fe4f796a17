"""The scoring engine. docs/architecture.md follows one prediction through it."""
