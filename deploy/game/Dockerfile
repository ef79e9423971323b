# Your game's own image, with the plugin in front of its mod. compose.yaml gives the arguments.
# Nothing is run in that image, so it needs no compiler and no Python, and keeps its user.
ARG GAME_IMAGE
FROM ${GAME_IMAGE} AS game

FROM python:3.12 AS plugin
COPY pyproject.toml README.md /src/
COPY sidecar /src/sidecar
COPY models /src/models
COPY server_plugin /src/server_plugin
RUN pip install --no-cache-dir /src
ARG MOD_DIR
ARG LIBRARY
ARG SIDECAR
COPY --from=game ${MOD_DIR}/${LIBRARY} /out/${LIBRARY}.q2sentry-real
# The key stays out of the image: a volume brings it.
RUN q2sentry plugin build "/out/${LIBRARY}" \
    && echo "to = ${SIDECAR}" > /out/q2sentry.conf \
    && ln -s /run/q2sentry/key /out/.q2sentry.key

FROM game
ARG MOD_DIR
COPY --from=plugin /out/ ${MOD_DIR}/
