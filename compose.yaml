# docs/installing.md has the steps. `--profile postgres` adds a database and a worker.
x-roost: &roost
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 45s
  volumes:
    - roost:/roost
  depends_on:
    postgres:
      condition: service_healthy
      required: false # It is there only with its profile.

services:
  roost:
    <<: *roost

  worker:
    <<: *roost
    profiles: [postgres]
    command: [worker]
    healthcheck:
      disable: true # A worker serves no HTTP.

  postgres:
    profiles: [postgres]
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: roost
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since its first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=roost]
      interval: 5s

volumes:
  roost:
  postgres:
