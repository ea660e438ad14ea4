"""Finds where LLM prompt caching leaks money."""
