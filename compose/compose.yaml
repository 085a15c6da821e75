# Run ./setup.sh once, then `docker compose up -d`. See docs/deployment.md.
name: threadline

x-base: &base
  image: threadline
  build:
    context: ..
    dockerfile: compose/Dockerfile
    args:
      UID: ${THREADLINE_UID:?run ./setup.sh first}
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  stop_grace_period: 60s

x-server: &server
  THREADLINE_TLS_CERT: /run/secrets/cert
  THREADLINE_TLS_KEY: /run/secrets/key
  THREADLINE_TOKEN_FILE: /run/secrets/token
  THREADLINE_READ_TOKEN_FILE: /run/secrets/read-token

x-client: &client
  THREADLINE_TLS_CA: /run/secrets/cert
  THREADLINE_TOKEN_FILE: /run/secrets/token

x-health: &health
  interval: 30s
  timeout: 10s
  start_period: 30s

x-fleet: &fleet
  <<: *base
  profiles: [fleet]
  secrets: [cert, token]
  environment:
    <<: *client
    THREADLINE_INGEST_ADDRESS: ingest:7411
    THREADLINE_BROKER_URL: redis://:${THREADLINE_REDIS_PASSWORD}@redis:6379/0
    THREADLINE_HOST_ID: fleet
  volumes:
    - fleet-data:/data
    - ${THREADLINE_FLEET_HOME}/.claude:/home/threadline/.claude:ro
    - ${THREADLINE_FLEET_HOME}/.codex:/home/threadline/.codex:ro
  healthcheck:
    <<: *health
    test: [CMD, threadline, services, check, parser]
  depends_on:
    ingest: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  ingest:
    <<: *base
    command: [serve, ingest, --listen, "0.0.0.0:7411"]
    secrets: [cert, key, token, read-token]
    environment:
      <<: *server
      THREADLINE_HOST_NAME: ${THREADLINE_HOST_NAME}
    volumes:
      - data:/data
      # Add a line for each other agent; docs/providers.md lists the folders.
      - ${THREADLINE_AGENTS_HOME}/.claude:/home/threadline/.claude:ro
      - ${THREADLINE_AGENTS_HOME}/.codex:/home/threadline/.codex:ro
    ports: ["127.0.0.1:7411:7411"]
    healthcheck:
      <<: *health
      test: [CMD, threadline, services, check, ingest]

  search:
    <<: *base
    command: [serve, search, --listen, "0.0.0.0:7412"]
    secrets: [cert, key, token, read-token]
    environment: *server
    volumes: [data:/data]
    ports: ["127.0.0.1:7412:7412"]
    healthcheck:
      <<: *health
      test: [CMD, threadline, services, check, search]
    depends_on:
      ingest: {condition: service_healthy}

  continuity:
    <<: *base
    command: [serve, continuity, --listen, "0.0.0.0:7413"]
    secrets: [cert, key, token, read-token]
    environment:
      <<: [*server, *client]
      THREADLINE_SEARCH_ADDRESS: search:7412
    volumes: [data:/data]
    ports: ["127.0.0.1:7413:7413"]
    healthcheck:
      <<: *health
      test: [CMD, threadline, services, check, continuity]
    depends_on:
      search: {condition: service_healthy}

  viewer:
    <<: *base
    command: [ui, --no-open, --port, "7410"]
    # The viewer has no TLS and listens only on loopback, so that has to be the machine's own.
    network_mode: host
    secrets: [cert, token]
    environment:
      <<: *client
      THREADLINE_SEARCH_ADDRESS: localhost:7412
      THREADLINE_CONTINUITY_ADDRESS: localhost:7413
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 7410)).close()"]
    depends_on:
      continuity: {condition: service_healthy}

  redis:
    image: redis:7-alpine
    profiles: [fleet]
    user: redis
    restart: unless-stopped
    # Jobs are only hints, so nothing is saved.
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${THREADLINE_REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${THREADLINE_REDIS_PASSWORD}
    ports: ["127.0.0.1:6379:6379"]
    healthcheck:
      <<: *health
      test: [CMD, redis-cli, -e, -p, "6379", ping]

  fleet-worker:
    <<: *fleet
    command: [serve, ingest]

  fleet-parser:
    <<: *fleet
    command: [serve, parser]
    deploy: {replicas: 2}

volumes:
  data:
  fleet-data:

secrets:
  cert: {file: secrets/cert.pem}
  key: {file: secrets/key.pem}
  token: {file: secrets/token}
  read-token: {file: secrets/read-token}
