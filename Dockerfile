FROM golang:1.26.8-alpine AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 go build -trimpath -tags release,disable_grpc_modules -ldflags='-s -w' -o /weir ./cmd/weir

FROM alpine:3.24.1
# A new volume takes its owner from the folder that it is mounted on. Temporal's
# images run as user 1000 too, and so can read the one password that they mount.
RUN adduser -D -H -u 1000 weir && \
    install -d -o weir -g weir -m 0700 /data \
      /secrets/auth /secrets/booking-agent /secrets/search-agent /secrets/console /secrets/postgres /secrets/temporal /secrets/store
COPY --from=build /weir /usr/local/bin/weir
USER 1000:1000
ENV WEIR_DATA_DIR=/data
ENTRYPOINT ["weir"]
