# Build from the repository's root: docker build -f deploy/Dockerfile -t trackrecord .

# The full image has a compiler, for a dependency that has no wheel for this platform.
FROM python:3.11-bookworm AS wheels
COPY . /source
RUN pip wheel --no-cache-dir --wheel-dir /wheels /source

FROM python:3.11-slim-bookworm
RUN --mount=type=bind,from=wheels,source=/wheels,target=/wheels \
    pip install --no-cache-dir --no-index --find-links /wheels trackrecord \
    && useradd --create-home --uid 10001 trackrecord

# By number, so that Kubernetes can verify runAsNonRoot.
USER 10001
WORKDIR /home/trackrecord
ENV PYTHONUNBUFFERED=1
EXPOSE 8066 8067
ENTRYPOINT ["trackrecord"]
CMD ["--help"]
