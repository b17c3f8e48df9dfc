"""Published networks to compare with. Each keeps its own features and distance, so none has an index."""

from gaitembed.models.peers.peer import Peer

__all__ = ["Peer"]
