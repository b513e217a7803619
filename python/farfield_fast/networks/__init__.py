"""Users' own mask networks: loading them, and running them offline and in streams."""
