"""The beamformers that need no masks, with which Boeddeker et al. 2018 compare."""
