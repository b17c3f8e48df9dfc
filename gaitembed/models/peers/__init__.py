"""Published networks to compare with. Each keeps its own features and distance, so none has an index."""

from gaitembed.models.peers.gaitbase import DeepGaitV2, GaitBase
from gaitembed.models.peers.geinet import GEINet
from gaitembed.models.peers.pairs import PairNet, SlicePair, pair_network
from gaitembed.models.peers.peer import Peer

__all__ = ["DeepGaitV2", "GEINet", "GaitBase", "PairNet", "Peer", "SlicePair", "pair_network"]
