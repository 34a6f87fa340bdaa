# The Makefile of the unpacked tarball. The tests compile their kernels with the nvcc on PATH.
export MEMLENS_PREFIX := $(CURDIR)

.PHONY: test-gpu bench
test-gpu:
	python3 tests/gpu/run.py $(TESTS)

bench:
	python3 -B bench/run.py $(PARTS)
