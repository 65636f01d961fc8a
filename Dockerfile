# Roost with the extras `postgres` and `data`. /roost holds config.toml, .env and the data folder.
FROM python:3.12-slim-bookworm AS build

RUN pip install --no-cache-dir uv==0.13.15
WORKDIR /source
COPY pyproject.toml uv.lock README.md ./
COPY bot bot
COPY migrations migrations
COPY platforms platforms
COPY store store
ENV UV_PROJECT_ENVIRONMENT=/opt/roost
RUN uv sync --frozen --no-dev --no-editable --extra postgres --extra data

FROM python:3.12-slim-bookworm

COPY --from=build /opt/roost /opt/roost
RUN useradd --uid 1000 --create-home roost \
    && install -d -o roost -g roost -m 700 /roost
ENV PATH="/opt/roost/bin:$PATH" ROOST_CONFIG=/roost/config.toml
USER 1000
WORKDIR /roost
VOLUME /roost

# This needs a [server] table in the config, on its default port.
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8080/healthz', timeout=8)"]
ENTRYPOINT ["roost"]
CMD ["run"]
