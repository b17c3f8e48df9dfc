PYTHON ?= python3
TORCH ?= 2.16.0
BIN := .venv/bin
READY := .venv/.ready

.PHONY: install test test-lowest lint docs demo bundled bench-real bench-views bench-ablation bench-baselines bench-speed bench-scale bench-gpu

install: $(READY)

# torch goes in first at a fixed version, so that the package's wide range does not pull another build.
$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==$(TORCH)
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m gaitembed.video.weights
	touch $@

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

# Every dependency at its declared lower bound. Add TORCH=2.14.0 for the oldest torch that they allow.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	$(PYTHON) tools/lowest.py > .venv-lowest/bounds.txt
	.venv-lowest/bin/pip install --quiet --constraint .venv-lowest/bounds.txt torch==$(TORCH) --editable '.[dev]'
	OMP_NUM_THREADS=1 .venv-lowest/bin/pytest -q -n 2

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(READY)
	$(BIN)/python tools/reference.py
	$(BIN)/python bench/publish.py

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

# DATA holds casia-a/, casia-c/ and kth-walking/. GAITSET is its published checkpoint, as a model file.
bench-real: $(READY)
	$(BIN)/python bench/real.py "$(DATA)" $(if $(GAITSET),--gaitset "$(GAITSET)")
	$(BIN)/python bench/publish.py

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
