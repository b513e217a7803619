"""Training of the built-in mask network. Needs the ``train`` extra."""
