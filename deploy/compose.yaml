# Two replicas on one Redis. Set APP_KEY, ADMIN_TOKEN and OPENAI_API_KEY, then:
#   docker compose -f deploy/compose.yaml up --build
name: turnout

x-gateway: &gateway
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment:
    GATEWAY_STORE_REDIS: redis://redis:6379
    APP_KEY: ${APP_KEY:?the key that clients present}
    ADMIN_TOKEN: ${ADMIN_TOKEN:?the token for the dashboard and the API}
    OPENAI_API_KEY: ${OPENAI_API_KEY:?the key of the backend}
    LLM_URL: ${LLM_URL:-}
  # The folder, not the file: a mounted file goes stale when an editor replaces it.
  volumes: [".:/etc/turnout:ro"]
  depends_on: [redis]
  restart: unless-stopped
  stop_grace_period: 45s # longer than drain_timeout

services:
  gateway-a:
    <<: *gateway
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:9090:9090"]
  gateway-b:
    <<: *gateway
    ports: ["127.0.0.1:8081:8080", "127.0.0.1:9091:9090"]
  redis:
    image: redis:7
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    restart: unless-stopped

volumes:
  redis:
