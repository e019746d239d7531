# From the repository's root:
#   docker build -f docker/Dockerfile -t dolfinx-besov .
#   docker run --rm --user "$(id -u):$(id -g)" -v "$PWD:/work" dolfinx-besov \
#       mpirun -n 2 dolfinx-besov run problem.toml --output out

# Any image with glibc and micromamba on PATH will do.
ARG BASE=docker.io/mambaorg/micromamba:2
FROM ${BASE}

USER root
COPY environment.yml /opt/dolfinx-besov/
RUN micromamba env create --yes --quiet --prefix /opt/env --file /opt/dolfinx-besov/environment.yml \
    && micromamba clean --yes --all --force-pkgs-dirs >/dev/null
# The form compiler needs the environment's C compiler at run time.
ENV PATH=/opt/env/bin:$PATH

COPY . /opt/dolfinx-besov
RUN python -m pip install --quiet --no-cache-dir --no-deps --no-build-isolation \
        --root-user-action ignore /opt/dolfinx-besov \
    && chmod -R a+rX /opt/dolfinx-besov \
    && useradd --create-home --uid 1000 besov \
    && install -d -m 1777 /work /cache

# Any user can write to these, so --user works. A volume of one's own on /cache saves compiling.
ENV XDG_CACHE_HOME=/cache NUMBA_CACHE_DIR=/cache/numba MPLCONFIGDIR=/cache/matplotlib
USER besov
WORKDIR /work
# With no shell in between, the TERM of `docker stop` reaches the command.
ENTRYPOINT []
CMD ["dolfinx-besov", "--help"]
