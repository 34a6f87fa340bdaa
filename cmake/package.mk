# The Makefile of the unpacked tarball. The tests compile their kernels with the nvcc on PATH.
export MEMLENS_PREFIX := $(CURDIR)
export PYTHONPATH := $(CURDIR)/tests/support

.PHONY: test-gpu
test-gpu:
	python3 -m unittest discover -v -s tests/gpu
