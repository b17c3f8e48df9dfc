"""Published networks to compare with. Each keeps its own features and distance."""

from gaitembed.models.peers.gaitbase import DeepGaitV2, GaitBase
from gaitembed.models.peers.gaitset import GaitSet
from gaitembed.models.peers.geinet import GEINet
from gaitembed.models.peers.pairs import PairNet, SlicePair, pair_network

__all__ = ["DeepGaitV2", "GEINet", "GaitBase", "GaitSet", "PairNet", "SlicePair", "pair_network"]
