# The Makefile of the unpacked tarball. The tests compile their kernels with the nvcc on PATH.
export MEMLENS_PREFIX := $(CURDIR)

.PHONY: help demo test-gpu bench
help:
	@echo 'memlens is built already: put $(CURDIR)/bin on PATH. The targets here are demo, test-gpu and bench.'

demo:
	@scripts/demo .

test-gpu:
	python3 tests/gpu/run.py $(TESTS)

bench:
	python3 -B bench/run.py $(PARTS)
