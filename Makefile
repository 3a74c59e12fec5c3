# Each target installs what it lacks, on Debian and Ubuntu. See docs/development.md.

PRESET ?= develop
DATA ?=
FUZZ_SECONDS ?= 600
BUILD := build/$(PRESET)
PEERS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/plait/peers
PACKAGES := ccache cmake g++ graphviz libbenchmark-dev libcli11-dev libfmt-dev libgtest-dev libhwy-dev \
	libkissfft-dev liblapacke-dev libopenblas0-serial libopenmpi-dev libprotozero-dev libtbb-dev \
	libzip-dev ninja-build nlohmann-json3-dev openmpi-bin python3-dev python3-venv zlib1g-dev
SOURCES = $(shell find bench capi cli examples include python src tests -name '*.h' -o -name '*.c' -o -name '*.cc' -o -name '*.cu')
TESTER := $(PEERS)/bin/python
ifdef KIT
BUILD := build/kit
TESTER := python3
export LD_LIBRARY_PATH := $(CURDIR)/$(BUILD)/lib$(addprefix :,$(LD_LIBRARY_PATH))
endif
export PYTHONPATH := $(CURDIR)/$(BUILD)/python

.PHONY: build configure run test peers test-models bench sweep scaling cuda-build test-cuda bench-cuda cuda-kit \
	sanitize fuzz soak wheel test-install docs lint format

build: configure
	cmake --build --preset $(PRESET)

configure:
	@scripts/install-packages $(PACKAGES)
	@scripts/make-venv .venv requirements-dev.txt
	@cmake --preset $(PRESET) --log-level=WARNING >/dev/null

run: configure
	@$(if $(DATA),,scripts/install-packages dataset-fashion-mnist)
	cmake --build --preset $(PRESET) --target fashion_mnist
	$(BUILD)/examples/fashion_mnist $(BUILD)/fashion_mnist.onnx $(if $(DATA),"$(DATA)")

test: build
	ctest --preset $(PRESET)
	.venv/bin/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal

peers:
	@scripts/make-venv "$(PEERS)" bench/requirements.txt

test-models: build peers
	"$(PEERS)/bin/python" -m pytest -q tests/models

bench: build peers
	"$(PEERS)/bin/python" bench/run.py --build $(BUILD) $(ARGS)

sweep: build peers
	"$(PEERS)/bin/python" bench/sweep.py $(ARGS)

scaling: build peers
	"$(PEERS)/bin/python" bench/scaling.py $(ARGS)

cuda-build: $(if $(KIT),,build peers)
	$(if $(KIT),scripts/cuda-kit/unpack "$(KIT)" $(BUILD))

test-cuda: cuda-build
	scripts/test-cuda "$(TESTER)"

bench-cuda: cuda-build
	BENCH_DEVICE=cuda:0 "$(TESTER)" bench/gpu.py $(ARGS)

cuda-kit: build
	scripts/cuda-kit/pack $(BUILD) build/cuda-kit.tar.gz

sanitize: sanitize-address sanitize-thread

sanitize-%: configure
	@scripts/install-packages clang libclang-rt-dev
	@cmake --preset $* --log-level=WARNING >/dev/null
	cmake --build build/$* --target plait_tests
	build/$*/tests/cpp/plait_tests --gtest_brief=1

fuzz: build sanitize-address
	cmake --build build/address --target fuzz_readers
	.venv/bin/python tests/fuzz/fuzz.py build/address $(FUZZ_SECONDS)

soak: build
	.venv/bin/python -m pytest -qs tests/soak

wheel: configure
	scripts/make-wheel build/wheel

test-install: build wheel
	@scripts/install-packages git pkg-config
	.venv/bin/python -m pytest -q tests/install

docs: build
	.venv/bin/python scripts/reference.py

lint: build
	@scripts/install-packages clang-format clang-tidy
	@clang-format --dry-run --Werror $(SOURCES)
	.venv/bin/ruff format --check
	.venv/bin/ruff check
	MYPYPATH=$(PYTHONPATH) .venv/bin/mypy -p plait
	MYPYPATH=$(PYTHONPATH) .venv/bin/mypy bench examples scripts
	.venv/bin/python scripts/tidy.py $(BUILD)
	@cmake --preset joined --log-level=WARNING >/dev/null
	cmake --build build/joined --target plait

format: configure
	@scripts/install-packages clang-format
	@clang-format -i $(SOURCES)
	.venv/bin/ruff check --select I --fix
	.venv/bin/ruff format
