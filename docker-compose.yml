# Weir as separate services. `docker compose up` needs no preparation: see docs/operating.md.
name: weir

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-weir: &weir
  <<: *confined
  build: .
  read_only: true
  tmpfs: [/tmp]

x-healthz: &healthz
  test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]
  interval: 5s
  timeout: 5s
  start_period: 1m

x-client: &client
  TEMPORAL_ADDRESS: temporal:7233
  TEMPORAL_NAMESPACE: default
  WEIR_DATABASE_URL_FILE: /secrets/store/url
  WEIR_AUTH_URL: http://auth:8080

# Passed on from your shell. With none set, the agents use the offline model and send no notices.
x-shell: &shell
  OPENAI_API_KEY:
  OPENAI_BASE_URL:
  OPENAI_MODEL:
  WEIR_MODEL_API:
  WEIR_MODEL_REASONING_EFFORT:
  WEIR_MODEL_TIMEOUT:
  WEIR_MODEL_EXTRA_BODY:
  WEIR_MODEL_TEXT_ONLY:
  WEIR_MODEL_SHOWN_BYTES:
  WEIR_MODEL_PRICE:
  WEIR_WEBHOOK_URL:
  WEIR_WEBHOOK_SECRET:
  WEIR_WEBHOOK_EVENTS:
  WEIR_WEBHOOK_CAP:

x-service: &service
  <<: *weir
  restart: unless-stopped
  healthcheck: *healthz
  networks: [calls, state]
  depends_on:
    auth: {condition: service_healthy}
    temporal-namespace: {condition: service_completed_successfully}

services:
  # Makes whatever secret is missing, and exits. Each has its own volume.
  secrets:
    <<: *weir
    command: [deploy, secrets, /secrets, --postgres, "postgres:5432"]
    network_mode: none
    volumes:
      - auth:/secrets/auth
      - booking-secret:/secrets/booking-agent
      - search-secret:/secrets/search-agent
      - postgres-secret:/secrets/postgres
      - temporal-secret:/secrets/temporal
      - store-secret:/secrets/store

  postgres:
    image: postgres:18.6-alpine
    command: [postgres, -c, max_connections=300]
    restart: unless-stopped
    networks: [state]
    environment:
      POSTGRES_PASSWORD_FILE: /secrets/postgres/password
    volumes:
      - postgres:/var/lib/postgresql
      - postgres-secret:/secrets/postgres:ro
    healthcheck:
      <<: *healthz
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
    depends_on:
      secrets: {condition: service_completed_successfully}

  databases:
    <<: *weir
    command: [deploy, databases, /secrets]
    networks: [state]
    volumes:
      - postgres-secret:/secrets/postgres:ro
      - temporal-secret:/secrets/temporal:ro
      - store-secret:/secrets/store:ro
    depends_on:
      postgres: {condition: service_healthy}

  temporal-schema:
    <<: *confined
    image: temporalio/admin-tools:1.32.1
    command: [sh, /deploy/temporal-schema.sh]
    networks: [state]
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: temporal
      SQL_PASSWORD_FILE: /secrets/temporal/password
    volumes:
      - ./deploy:/deploy:ro
      - temporal-secret:/secrets/temporal:ro
    depends_on:
      databases: {condition: service_completed_successfully}

  temporal:
    <<: *confined
    image: temporalio/server:1.32.1
    command: [sh, -ec, "POSTGRES_PWD=$$(cat /secrets/temporal/password); export POSTGRES_PWD; exec /etc/temporal/entrypoint.sh"]
    restart: unless-stopped
    networks: [state]
    ports: ["127.0.0.1:7233:7233"]
    environment:
      DB: postgres12
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /deploy/temporal-dynamic.yaml
    volumes:
      - ./deploy:/deploy:ro
      - temporal-secret:/secrets/temporal:ro
    healthcheck:
      <<: *healthz
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
    depends_on:
      temporal-schema: {condition: service_completed_successfully}

  temporal-namespace:
    <<: *confined
    image: temporalio/admin-tools:1.32.1
    command: [sh, /deploy/temporal-namespace.sh]
    networks: [state]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: default
    volumes:
      - ./deploy:/deploy:ro
    depends_on:
      temporal: {condition: service_healthy}

  temporal-ui:
    <<: *confined
    image: temporalio/ui:2.55.0
    restart: unless-stopped
    networks: [state]
    ports: ["127.0.0.1:8233:8080"]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_CORS_ORIGINS: http://localhost:8233
      TEMPORAL_DISABLE_NEWS_FETCH: "true"
      TEMPORAL_WORKFLOW_RESET_DISABLED: "true"
    depends_on:
      temporal: {condition: service_healthy}

  auth:
    <<: *service
    command: [auth, serve, --listen, "0.0.0.0:8080"]
    networks: [calls]
    ports: ["127.0.0.1:8081:8080"]
    environment:
      # Puts the service's folder at /secrets/auth, for `docker compose exec auth weir auth` too.
      WEIR_DATA_DIR: /secrets
    volumes:
      - auth:/secrets/auth
    healthcheck:
      <<: *healthz
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/.well-known/jwks.json"]
    depends_on:
      secrets: {condition: service_completed_successfully}

  supplier:
    <<: *service
    command: [supplier, --listen, "0.0.0.0:8080"]
    networks: [calls]
    environment:
      WEIR_AUTH_URL: http://auth:8080
    volumes:
      - supplier:/data
    depends_on:
      auth: {condition: service_healthy}

  # Docker picks the workers' ports, so that --scale works: see `docker compose port booking 8080`.
  search:
    <<: *service
    command: [worker, search, --listen, "0.0.0.0:8080", --supplier, "http://supplier:8080", --console, "http://localhost:8234", --signed-approvals]
    stop_grace_period: 130s
    ports: ["127.0.0.1::8080"]
    environment:
      <<: [*client, *shell]
      WEIR_CLIENT_ID: search-agent
      WEIR_CLIENT_SECRET_FILE: /secrets/search-agent/secret
    volumes:
      - search-secret:/secrets/search-agent:ro
      - store-secret:/secrets/store:ro

  booking:
    <<: *service
    command: [worker, booking, --listen, "0.0.0.0:8080", --supplier, "http://supplier:8080", --peer, "search=http://search:8080", --console, "http://localhost:8234", --signed-approvals]
    stop_grace_period: 130s
    ports: ["127.0.0.1::8080"]
    environment:
      <<: [*client, *shell]
      WEIR_CLIENT_ID: booking-agent
      WEIR_CLIENT_SECRET_FILE: /secrets/booking-agent/secret
    volumes:
      - booking-secret:/secrets/booking-agent:ro
      - store-secret:/secrets/store:ro

  console:
    <<: *service
    command: [console, --listen, "0.0.0.0:8080", --url, "http://localhost:8234"]
    ports: ["127.0.0.1:8234:8080"]
    environment:
      <<: *client
      WEIR_TEMPORAL_UI_URL: http://localhost:8233
    volumes:
      - store-secret:/secrets/store:ro

networks:
  calls: # Agents, and the services that they call.
  state: # PostgreSQL and Temporal.

volumes:
  auth:
  booking-secret:
  search-secret:
  postgres-secret:
  temporal-secret:
  store-secret:
  postgres:
  supplier:
