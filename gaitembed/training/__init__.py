"""From a recipe to a model file. Light to import: torch loads only with the modules that train."""
