from farfield_fast.beamformers import *
from farfield_fast.spatial import *
from farfield_fast.transforms import *
