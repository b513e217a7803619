"""Enhancing files, one or many."""
