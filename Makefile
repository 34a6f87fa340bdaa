# The front door. CMake does the building; `make help` lists the targets.
BUILD ?= build
DIST ?= dist
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

.PHONY: product all setup demo test test-gpu bench lint format install dist clean help

# Usage: $(call build,CMAKE_FLAGS)
define build
@cmake -S . -B $(BUILD) -G Ninja --log-level=NOTICE $(1) $(CMAKE_FLAGS)
@cmake --build $(BUILD) -j $(JOBS)
endef

# A build tree that has the tests keeps them.
product: ## build build/bin/memlens, after installing what that needs
	@scripts/setup product
	$(call build,$(if $(wildcard $(BUILD)/CMakeCache.txt),,-DMEMLENS_DEVELOP=OFF))

all: setup ## likewise, with the tests and benchmarks, and with warnings as errors
	$(call build,-DMEMLENS_DEVELOP=ON)

setup: ## install all that building, testing and linting need
	@scripts/setup

demo: product ## profile a bundled example
	@scripts/demo $(BUILD)

test: all ## run the tests, as built and again under ASan and UBSan
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	@$(MAKE) all BUILD=$(BUILD)-sanitize CMAKE_FLAGS=-DMEMLENS_SANITIZE=ON
	ctest --test-dir $(BUILD)-sanitize -j $(JOBS) --output-on-failure

test-gpu: all ## run the tests that need an NVIDIA GPU; TESTS=WORD picks some
	MEMLENS_PREFIX=$(abspath $(BUILD)) python3 tests/gpu/run.py $(TESTS)

bench: all ## time everything; PARTS='WORD...' picks some
	MEMLENS_PREFIX=$(abspath $(BUILD)) python3 -B bench/run.py $(PARTS)

lint: all ## check format and run the linters
	@scripts/lint $(BUILD)

format: ## reformat the code
	@git ls-files -co --exclude-standard '*.[ch]' '*.cu' '*.cuh' '*.cpp' '*.def' | xargs clang-format-22 -i
	@npm --prefix web run --silent format

install: product ## install under PREFIX
	cmake --install $(BUILD) --prefix $(PREFIX)

dist: all ## pack a relocatable tarball into dist/
	@scripts/dist $(BUILD) $(DIST)

clean: ## remove what was built
	rm -rf $(BUILD) $(BUILD)-sanitize build-fuzz dist

help: ## list these targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / { printf "make %-9s %s\n", $$1, $$2 }' Makefile
