FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w -X main.version=$VERSION" -o /outbox-router ./cmd/outbox-router

# Alpine brings CA certificates, and wget for the health check.
FROM alpine:3.22
COPY --from=build /outbox-router /usr/local/bin/outbox-router
USER 65532:65532
# Mount outbox-router.yaml here, with the schema files that it names.
WORKDIR /etc/outbox-router
ENV OUTBOX_ROUTER_LISTEN=:9464
EXPOSE 9464
HEALTHCHECK --interval=10s --timeout=3s CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:9464/healthz"]
ENTRYPOINT ["outbox-router"]
CMD ["run"]
