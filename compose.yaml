# docs/operations.md has the steps. `--profile postgres` adds a database and a worker.
x-roost: &roost
  build: .
  image: roost
  init: true
  restart: unless-stopped
  stop_grace_period: 45s
  volumes:
    - roost:/roost

services:
  roost:
    <<: *roost

  worker:
    <<: *roost
    profiles: [postgres]
    command: [worker]
    healthcheck:
      disable: true # A worker serves no HTTP.
    depends_on:
      postgres:
        condition: service_healthy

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
      test: [CMD, pg_isready, --username=roost]
      interval: 5s

volumes:
  roost:
  postgres:
