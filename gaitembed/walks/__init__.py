"""What every other part speaks of: recordings, walks, their masks, and the alignment that makes a clip."""
