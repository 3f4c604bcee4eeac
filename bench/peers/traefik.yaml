global: {checkNewVersion: false, sendAnonymousUsage: false}
experimental:
  fastProxy: {}
serversTransport: {maxIdleConnsPerHost: 6000}
entryPoints:
  traffic: {address: "{{.Addr}}"}
providers:
  file: {filename: traefik-routes.yaml, watch: false}
