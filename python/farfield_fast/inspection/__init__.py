"""Answers to "why is my result bad?"."""
