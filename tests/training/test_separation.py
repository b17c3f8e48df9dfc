from dataclasses import replace

import numpy as np
import pytest

import gaitembed
from gaitembed.models.config import People
from gaitembed.training.separation import earlier_push, separation, total_push


def test_separation_is_the_mean_of_the_nearest_quarter(store):
    model, rows = gaitembed.load("gei"), list(np.arange(16).reshape(4, 4))
    vectors = model.embed_clips(store.clip(walk) for walk in store.table.walks[:16]).vectors
    nearest = [
        min(np.linalg.norm(vectors[i] - vectors[j]) for j in range(16) if i // 4 != j // 4) for i in range(16)
    ]
    assert separation(model, store, rows) == pytest.approx(np.mean(sorted(nearest)[:4]), abs=1e-4)


def test_pushes_multiply_until_they_are_too_large_to_trust():
    assert total_push(1.1, before=0.5, after=0.6) == 1.32
    assert total_push(1.0, before=0.5, after=0.4) == 1.0
    assert total_push(1.3, before=0.5, after=0.6) is None


def test_only_a_fine_tuned_model_records_a_push(train_tiny):
    scratch = train_tiny(out="scratch")
    tuned = train_tiny("model.start_from=scratch", "train.learning_rate=1e-6", "train.freeze_batch_norm=true")
    parent = gaitembed.load(scratch.model)
    assert parent.config.pushed_apart is None
    assert gaitembed.load(tuned.model).config.pushed_apart == pytest.approx(1, abs=0.02)

    parent.config = replace(parent.config, trained_on=(People("folders", ("alice",)),))
    assert earlier_push([parent]) is None
