"""Run the PTX that NVVM emits on the host, at a GPU's block sizes. docs/gpu.md describes it."""
