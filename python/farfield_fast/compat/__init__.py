"""Drop-in replacements for other libraries: change the import and keep the calls."""
