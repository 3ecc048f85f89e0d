FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
# The image has no time zone files, so the binaries carry them for quotas.
RUN GOARCH=$TARGETARCH GOFLAGS=-tags=timetzdata make build VERSION=$VERSION

# There is no Redis in this image: set ADMIT_REDIS.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/admit /src/bin/worker /usr/local/bin/
COPY LICENSE /
# admit serve reads admit.yaml from here.
WORKDIR /etc/admit
USER 65532:65532
ENV PATH=/usr/local/bin \
    ADMIT_LISTEN=0.0.0.0:8080 \
    ADMIT_ADMIN_LISTEN=0.0.0.0:8081 \
    ADMIT_GATE_LISTEN=0.0.0.0:8000
EXPOSE 8000 8080 8081
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["admit", "health", "--url", "http://127.0.0.1:8081/healthz"]
CMD ["admit", "serve"]
