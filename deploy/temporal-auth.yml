# Makes Temporal ask for Weir's tokens: see docs/temporal-auth.md.
#   docker compose -f docker-compose.yml -f deploy/temporal-auth.yml up -d

x-client: &client
  TEMPORAL_ADDRESS: temporal-proxy:7233

x-proxied: &proxied
  depends_on:
    temporal-proxy: {condition: service_healthy}

services:
  secrets:
    command: [deploy, secrets, /secrets, --postgres, "postgres:5432", --temporal-namespace, default]
    volumes:
      - console-secret:/secrets/console

  postgres:
    networks: [state, temporal]

  auth:
    networks: [calls, temporal]

  # Only port 7233 checks tokens, so Temporal leaves the network that the workers are on.
  temporal:
    networks: !override [temporal]
    ports: !reset []
    environment:
      TEMPORAL_AUTH_AUTHORIZER: default
      TEMPORAL_AUTH_CLAIM_MAPPER: default
      TEMPORAL_JWT_KEY_SOURCE1: http://auth:8080/.well-known/jwks.json
      TEMPORAL_JWT_KEY_REFRESH: 10s
      # Temporal's own services, which run schedules, use a frontend that asks for no token.
      USE_INTERNAL_FRONTEND: "true"
      TEMPORAL_SERVICES: frontend,internal-frontend,history,matching,worker
    depends_on:
      auth: {condition: service_healthy}

  temporal-namespace:
    networks: !override [temporal]
    environment:
      TEMPORAL_ADDRESS: temporal:7236

  temporal-ui:
    networks: !override [temporal]
    ports: !reset []

  temporal-proxy:
    build: .
    command: [deploy, temporal-proxy, --temporal, "temporal:7233", --listen-temporal, "0.0.0.0:7233", --ui, "http://temporal-ui:8080", --listen, "0.0.0.0:8080"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    read_only: true
    restart: unless-stopped
    networks: [state, temporal]
    ports: ["127.0.0.1:7233:7233", "127.0.0.1:8233:8080"]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 5s
    depends_on:
      temporal: {condition: service_healthy}

  search:
    <<: *proxied
    environment:
      <<: *client
      WEIR_TEMPORAL_CLIENT_ID: search-agent
      WEIR_TEMPORAL_CLIENT_SECRET_FILE: /secrets/search-agent/secret

  booking:
    <<: *proxied
    environment:
      <<: *client
      WEIR_TEMPORAL_CLIENT_ID: booking-agent
      WEIR_TEMPORAL_CLIENT_SECRET_FILE: /secrets/booking-agent/secret

  console:
    <<: *proxied
    environment:
      <<: *client
      WEIR_TEMPORAL_CLIENT_ID: console
      WEIR_TEMPORAL_CLIENT_SECRET_FILE: /secrets/console/secret
    volumes:
      - console-secret:/secrets/console:ro

networks:
  temporal: # Temporal, and the few services that may reach its ports that ask for no token.

volumes:
  console-secret:
