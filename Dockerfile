FROM python:3.12-slim AS build
COPY pyproject.toml README.md /src/
COPY sidecar /src/sidecar
COPY models /src/models
COPY server_plugin /src/server_plugin
RUN python -m venv /opt/q2sentry \
    && /opt/q2sentry/bin/pip install --no-cache-dir /src \
    && /opt/q2sentry/bin/pip uninstall --yes pip \
    && find /opt/q2sentry -type d -name tests -prune -exec rm -r {} +

FROM python:3.12-slim
RUN useradd --uid 10001 --no-create-home --home-dir /var/lib/q2sentry q2sentry \
    && install -d -o q2sentry -g q2sentry -m 700 /var/lib/q2sentry \
    && install -d -o q2sentry -g q2sentry -m 755 /run/q2sentry
COPY --from=build /opt/q2sentry /opt/q2sentry
# Published ports reach only these addresses. Even /metrics then asks for a token.
ENV PATH=/opt/q2sentry/bin:$PATH \
    Q2SENTRY_STATE_DIR=/var/lib/q2sentry \
    Q2SENTRY_LISTEN=0.0.0.0:27970 \
    Q2SENTRY_HTTP=0.0.0.0:9970
USER 10001
VOLUME /var/lib/q2sentry
EXPOSE 27970/udp 9970
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s CMD ["q2sentry", "status", "--ping"]
ENTRYPOINT ["q2sentry"]
CMD ["serve"]
