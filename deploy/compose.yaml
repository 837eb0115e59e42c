# The whole stack with the sample shop, for trying Spillway on one machine. Its passwords are no
# secret, so its ports are open only to that machine. docs/deploying.md has the commands.
name: spillway

x-program: &program
  build: {context: .., dockerfile: deploy/Dockerfile}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  mem_limit: 512m
  volumes: ["../internal/demo/spillway.yaml:/etc/spillway/spillway.yaml:ro"]

x-settings: &settings
  SPILLWAY_DATABASE_URL: postgres://postgres:example@control/postgres
  SPILLWAY_REDIS_URL: redis://redis:6379/0
  SPILLWAY_S3_ENDPOINT: http://store:7070
  SPILLWAY_S3_BUCKET: reports
  AWS_ACCESS_KEY_ID: example
  AWS_SECRET_ACCESS_KEY: example-secret

x-postgres: &postgres
  image: postgres:17
  environment: {POSTGRES_PASSWORD: example}
  # Over TCP, because the image's first start listens only on a socket while it loads data.
  healthcheck: {test: [CMD, pg_isready, --host, 127.0.0.1], interval: 2s, retries: 60}

services:
  api:
    <<: *program
    command: [api]
    restart: unless-stopped
    environment:
      <<: *settings
      # A link is signed for the address that the browser will use.
      SPILLWAY_S3_PUBLIC_ENDPOINT: http://127.0.0.1:7070
    ports: ["127.0.0.1:8080:8080"]
    depends_on: &migrated
      migrate: {condition: service_completed_successfully}
      redis: {condition: service_started}
      store: {condition: service_started}

  worker:
    <<: *program
    command: [worker]
    restart: unless-stopped
    stop_grace_period: 30s
    environment:
      <<: *settings
      SPILLWAY_SOURCE_URL: postgres://spillway_reader:example@shop/postgres
    networks: [default, source]
    depends_on:
      <<: *migrated
      shop: {condition: service_healthy}

  migrate:
    <<: *program
    command: [spillway, migrate]
    environment: *settings
    depends_on:
      control: {condition: service_healthy}

  control:
    <<: *postgres
    volumes: ["control:/var/lib/postgresql/data"]

  shop:
    <<: *postgres
    networks: [source]
    volumes:
      - ../internal/demo/shop.sql:/docker-entrypoint-initdb.d/1-shop.sql:ro
      - ./reader.sql:/docker-entrypoint-initdb.d/2-reader.sql:ro

  redis:
    image: redis:7
    command: [redis-server, --save, "", --maxmemory-policy, noeviction]

  store:
    image: versity/versitygw:v1.8.0
    command: [--port, ":7070", --keep-alive, posix, --sidecar, /metadata, /buckets]
    environment: {ROOT_ACCESS_KEY: example, ROOT_SECRET_KEY: example-secret}
    ports: ["127.0.0.1:7070:7070"]
    # Each folder under /buckets is a bucket.
    volumes: ["reports:/buckets/reports", "metadata:/metadata"]

networks:
  source: {internal: true}

volumes:
  control:
  reports:
  metadata:
