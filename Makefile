PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: install test lint demo bundled bench-views bench-ablation bench-baselines bench-speed bench-scale bench-gpu

install: $(READY)

# torch goes in first at a fixed version, so that the package's wide range does not pull another build.
$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

demo: $(READY)
	$(BIN)/gaitembed synth --out runs/demo-people --people 300 --layout oumvlp --views 0,30,60,90
	$(BIN)/gaitembed train recipes/demo.toml
	$(BIN)/gaitembed index
	$(BIN)/gaitembed search
	@echo; echo "The same test people by their plain gait energy images, for comparison:"
	$(BIN)/gaitembed eval runs/demo-people --protocol oumvlp-4view --model gei

bundled: $(READY)
	$(BIN)/gaitembed train recipes/bundled.toml
	install -m 644 runs/bundled/model.safetensors gaitembed/models/bundled.safetensors

# DATA is OU-MVLP or OULP for the first two, and CASIA-A for the next two. Without it, people are simulated.
bench-views bench-ablation: bench-%: $(READY)
	$(BIN)/python bench/$*.py $(if $(DATA),--data "$(DATA)")
	$(BIN)/python bench/publish.py

bench-baselines bench-speed: bench-%: $(READY)
	$(BIN)/python bench/$*.py $(if $(DATA),"$(DATA)")
	$(BIN)/python bench/publish.py

bench-scale: $(READY)
	$(BIN)/python bench/scale.py
	$(BIN)/python bench/publish.py

bench-gpu: $(READY)
	$(BIN)/pytest -q tests/gpu
	$(BIN)/python bench/gpu.py
	$(BIN)/python bench/publish.py
