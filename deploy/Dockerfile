# From the repository's root: docker build -f deploy/Dockerfile -t turnout .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build && mkdir /state

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /src/bin/gateway /usr/local/bin/gateway
COPY --from=build --chown=65532:65532 /state /var/lib/turnout
COPY deploy/config.yaml /etc/turnout/config.yaml
ENV GATEWAY_CONFIG=/etc/turnout/config.yaml
VOLUME /var/lib/turnout
EXPOSE 8080 9090
ENTRYPOINT ["/usr/local/bin/gateway"]
CMD ["serve"]
