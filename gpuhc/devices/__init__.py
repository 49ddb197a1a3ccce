"""Where arrays are held and kernels run."""
