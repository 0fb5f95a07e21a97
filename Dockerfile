# Any base with Python 3.11 or newer, pip and venv. For `--target minimal` it also needs dpkg.
ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY requirements/runtime.txt requirements/build.txt requirements/
RUN python -m venv /opt/build \
 && python -m venv --without-pip /opt/sidecar \
 && /opt/build/bin/pip install --require-hashes --only-binary :all: -r requirements/build.txt \
 && /opt/build/bin/pip --python /opt/sidecar/bin/python install \
      --require-hashes --only-binary :all: -r requirements/runtime.txt
COPY . .
ARG REVISION=""
RUN /opt/build/bin/pip wheel --no-deps --no-build-isolation --wheel-dir dist . \
 && /opt/build/bin/pip --python /opt/sidecar/bin/python install --no-deps dist/*.whl \
 && python -m compileall -q -f -j 0 --invalidation-mode unchecked-hash /opt/sidecar/lib

FROM ${BASE_IMAGE} AS installed
# Official images strip the standard library's .pyc files, and a read-only root cannot make them:
# each start would compile them again. The base's installers go too.
RUN stdlib=$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))') \
 && for site in $(python -c 'import site; print(*site.getsitepackages())'); do \
      rm -rf "$site"/pip* "$site"/setuptools* "$site"/wheel* || exit; \
    done \
 && rm -rf "$stdlib/ensurepip" /usr/local/bin/pip* /usr/bin/pip* /usr/share/python-wheels \
 && python -m compileall -q -f -j 0 --invalidation-mode unchecked-hash \
      -x '/(test|tests|idlelib|lib2to3|tkinter|turtledemo|site-packages)/' "$stdlib" \
 && ln -s /opt/sidecar/bin/grpc-health-sidecar /usr/local/bin/grpc-health-sidecar \
 && ln -s /opt/sidecar/bin/grpc-health-sidecar /usr/local/bin/grpc_health_probe
COPY --from=build /opt/sidecar /opt/sidecar

FROM installed AS gathered
COPY tools/minimal_root.py /
RUN /opt/sidecar/bin/python /minimal_root.py /minimal

# No shell and no package manager. A stage from scratch inherits nothing, so it repeats the end of
# the full image.
FROM scratch AS minimal
COPY --from=gathered /minimal /
ENV PATH=/usr/local/bin:/usr/bin
# Fails the build if the base keeps something that the sidecar needs in an unforeseen place.
RUN ["/opt/sidecar/bin/python", "-B", "-c", "import aiohttp, ctypes, grpc, regex, ssl, yaml"]

ARG REVISION=""
LABEL org.opencontainers.image.title="grpc-health-sidecar" \
      org.opencontainers.image.description="HTTP health probes for an app that speaks only gRPC" \
      org.opencontainers.image.version="0.4.0" \
      org.opencontainers.image.revision="${REVISION}"

USER 65532:65532
EXPOSE 8099
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["grpc-health-sidecar", "status"]
ENTRYPOINT ["grpc-health-sidecar"]
# Set, so that no base image's own command becomes the sidecar's arguments.
CMD ["serve"]

# The last stage is the default. `exec` checks can use its shell.
FROM installed AS full

ARG BASE_IMAGE
ARG REVISION=""
LABEL org.opencontainers.image.title="grpc-health-sidecar" \
      org.opencontainers.image.description="HTTP health probes for an app that speaks only gRPC" \
      org.opencontainers.image.version="0.4.0" \
      org.opencontainers.image.revision="${REVISION}" \
      org.opencontainers.image.base.name="${BASE_IMAGE}"

USER 65532:65532
EXPOSE 8099
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["grpc-health-sidecar", "status"]
ENTRYPOINT ["grpc-health-sidecar"]
# Set, so that no base image's own command becomes the sidecar's arguments.
CMD ["serve"]
