# From the repository's root: docker build -f docker/cpu.Dockerfile -t gpuhc .
FROM python:3.12-slim

RUN --mount=type=bind,target=/source,rw pip install --no-cache-dir "/source[dask,sklearn]"

# Any user may write here. Kernels are compiled for the builder's processor, and again on another:
# mount a volume on /cache to keep those between containers.
ENV NUMBA_CACHE_DIR=/cache/numba MPLCONFIGDIR=/cache/matplotlib
RUN mkdir --mode=1777 /cache /data && gpuhc compile && chmod -R a+rwX /cache
WORKDIR /data
ENTRYPOINT ["gpuhc"]
CMD ["--help"]
