"""Lists of recordings and of the stretches in them: Kaldi's, Lhotse's and RTTM."""
