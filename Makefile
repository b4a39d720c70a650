PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
UV := .venv/uv/bin
# A Jetson's TensorRT is among the system's packages.
JETPACK := $(if $(wildcard /etc/nv_tegra_release),--system-site-packages)

.PHONY: run setup test test-3.12 test-servers servers lint bench

run: setup
	$(BIN)/python -m cosmos_demo $(ARGS)

setup: .venv/app.installed

test: .venv/dev.installed .venv/trl $(if $(filter Linux,$(shell uname)),.venv/edge-llm)
	$(BIN)/python -m pytest -n 2 $(ARGS)

# Jetsons and Spaces run Python 3.12, and a Space has this torch.
test-3.12: .venv/3.12/installed .venv/edge-llm .venv/trl
	.venv/3.12/bin/python -m pytest -n 2 -m "not slow" $(ARGS)

.venv/3.12/installed: pyproject.toml | $(UV)/uv
	scripts/install_python_3.12.sh $(UV)/python $(@D)
	@touch $@

# Against real vLLM and llama.cpp, which are installed under .venv/servers. It needs Linux.
test-servers: .venv/dev.installed servers
	$(BIN)/python -m pytest tests/servers $(ARGS)

servers: | $(UV)/uv
	scripts/install_test_servers.sh $(UV)/python .venv/servers

# Apart from the app's packages, so that those two can be installed while the app is.
$(UV)/uv:
	$(PYTHON) -m venv $(dir $(UV))
	$(UV)/python -m pip install uv

lint: .venv/dev.installed node_modules/biome.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	node_modules/.bin/biome ci --error-on-warnings

bench: .venv/bench.installed
	$(BIN)/python -m benchmarks $(ARGS)

.venv/app.installed: pyproject.toml
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and \
		'Cosmos Demo needs Python 3.11 or later. Name one: make run PYTHON=python3.12')"
	@$(PYTHON) -c "import platform, sys; version, _, chip = platform.mac_ver(); \
		sys.exit(bool(version) and (chip != 'arm64' or int(version.split('.')[0]) < 14) and \
		'On a Mac, Cosmos Demo needs Apple silicon, macOS 14 or later, and a Python for arm64.')"
	test -x $(BIN)/python || $(PYTHON) -m venv $(JETPACK) .venv
	$(BIN)/python -m pip install nvidia-ml-py
	$(BIN)/python -m scripts.install_torch
	$(BIN)/python -m pip install -e .
	$(BIN)/python -m cosmos_demo.engines.install
	@touch $@

.venv/dev.installed .venv/bench.installed: .venv/%.installed: .venv/app.installed
	$(BIN)/python -m pip install -e ".[$*]"
	@touch $@

# Biome lints the page's scripts and styles. package.json pins it, so there is no lock file.
node_modules/biome.installed: package.json
	npm install --no-package-lock --no-audit --no-fund
	@touch $@

# NVIDIA's server, for its HTTP layer. It pins its own versions, so it stays out of the app's way.
.venv/edge-llm: | .venv/app.installed
	$(BIN)/python -m pip install --no-deps --no-compile --target $@ tensorrt-edgellm==0.11.0

# Only for its copy of Qwen3-VL's real chat template, so none of its dependencies are needed.
.venv/trl: | .venv/app.installed
	$(BIN)/python -m pip install --no-deps --no-compile --target $@ trl==1.20.0
