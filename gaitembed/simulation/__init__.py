"""Simulated walkers: bodies, clothes, gaits, cameras and the faults of segmentation."""

from gaitembed.simulation.people import walk_masks
from gaitembed.simulation.population import Population, population_clips

__all__ = ["Population", "population_clips", "walk_masks"]
