"""From a recipe to a model file. Light to import: torch loads only with the modules that train.

`api.train` takes a run through four stages:

    recipe        recipe.py finds and layers it; settings.py declares its keys; checking.py checks them
    set-up        setup_model.py makes the starting model; setup_data.py the store, and who trains
    loop          loop.py, which draws on batches, augmentation, losses, optimizers, validation and monitor
    run folder    runs.py names its files; checkpoint.py saves and restores the loop's state
"""
