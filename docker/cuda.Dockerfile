# From the repository's root: docker build -f docker/cuda.Dockerfile -t gpuhc-cuda .
# The CUDA libraries come as wheels, and `docker run --gpus all` brings the host's driver.
FROM python:3.12-slim

# 13 needs driver 580 or later; use --build-arg CUDA=12 for older drivers.
ARG CUDA=13
RUN --mount=type=bind,target=/source,rw \
    pip install --no-cache-dir "/source[cuda${CUDA},dask,sklearn]"

ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Any user may write here. A build sees no GPU, so it compiles the CPU's kernels only: mount a
# volume on /cache to keep the GPU's between containers.
ENV NUMBA_CACHE_DIR=/cache/numba CUPY_CACHE_DIR=/cache/cupy MPLCONFIGDIR=/cache/matplotlib
RUN mkdir --mode=1777 /cache /data && gpuhc compile && chmod -R a+rwX /cache
WORKDIR /data
ENTRYPOINT ["gpuhc"]
CMD ["info", "--check"]
