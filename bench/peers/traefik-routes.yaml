# Traefik cannot hash a header, so it splits by weight alone.
http:
  routers:
    chat:
      rule: PathPrefix(`/`)
      service: split
      {{- if .Certificate}}
      tls: {}
      {{- end}}
  services:
    split:
      loadBalancer:
        servers:
          - {url: "http://{{index .Backends 0}}", weight: 9}
          - {url: "http://{{index .Backends 1}}", weight: 1}
{{- if .Certificate}}
tls:
  stores:
    default:
      defaultCertificate: {certFile: "{{.Certificate}}", keyFile: "{{.Certificate}}"}
{{- end}}
