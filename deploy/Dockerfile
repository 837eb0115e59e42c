# From the top of the source tree: docker build -f deploy/Dockerfile --build-arg VERSION=… -t spillway .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
ARG TARGETOS
ARG TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/spillway-reports/spillway/internal/release.stamp=$VERSION" -o /out/ ./cmd/...

# The programs are static, hold their own time zones, and write no file.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /usr/local/bin/
ENV PATH=/usr/local/bin SPILLWAY_CONFIG=/etc/spillway/spillway.yaml SPILLWAY_LISTEN=:8080 SPILLWAY_OPS_LISTEN=:9464
USER 65532:65532
EXPOSE 8080 9464
CMD ["api"]
