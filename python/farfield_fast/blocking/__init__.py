"""The two-channel front end of Maas et al. 2011."""
