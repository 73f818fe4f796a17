"""Runs graders: builds their requests, executes those that are not cached, and saves them."""
