# PostgreSQL, two servers of which one is active, and workers that run the commands.
#
#   export TASKLOOP_TOKEN=$(openssl rand -hex 32) POSTGRES_PASSWORD=$(openssl rand -hex 16)
#   docker compose -f docker/cluster/compose.yaml up --build --detach --scale worker=3
#   docker compose -f docker/cluster/compose.yaml exec worker taskloop run -- hostname
name: taskloop-cluster

x-taskloop: &taskloop
  build:
    context: ../..
    dockerfile: docker/Dockerfile
  restart: unless-stopped
  stop_grace_period: 45s
  # The image's check would fail on a standby, whose port is closed, and on a worker.
  healthcheck:
    disable: true

x-token: &token
  TASKLOOP_TOKEN: ${TASKLOOP_TOKEN:?set it to a secret, such as the output of openssl rand -hex 32}

x-server: &server
  <<: *taskloop
  environment:
    <<: *token
    TASKLOOP_STORE: postgresql://taskloop@database/taskloop
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it to a secret}
    # The ports are published only on the host's loopback. Set up TLS before widening that.
    TASKLOOP_ALLOW_PLAINTEXT: "1"
    TASKLOOP_MAX_COMMANDS: "0"
    TASKLOOP_SHUTDOWN_TIMEOUT: 30s
  depends_on:
    database:
      condition: service_healthy

services:
  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: taskloop
      POSTGRES_PASSWORD: *password
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=taskloop]
      interval: 2s
      retries: 30
    volumes:
      - database:/var/lib/postgresql/data

  server-a:
    <<: *server
    ports:
      - 127.0.0.1:7717:7717

  server-b:
    <<: *server
    ports:
      - 127.0.0.1:7718:7717

  worker:
    <<: *taskloop
    entrypoint: [taskloop, worker]
    command: [--commands, --slots, "4"]
    environment:
      <<: *token
      TASKLOOP_SERVER: server-a:7717,server-b:7717
    depends_on: [server-a, server-b]
    deploy:
      replicas: 2

volumes:
  database:
