# One image with the daemon and both clients. From the root of the checkout:
#
#   docker build -f deploy/Dockerfile -t telesym .

FROM debian:12-slim AS build
COPY . /src
RUN /src/dev deb /packages

FROM debian:12-slim
RUN --mount=from=build,source=/packages,target=/packages \
    apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /packages/*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 /var/lib/telesym /var/cache/telesym
USER 65532:65532
# On these addresses the daemon starts only with --tokens or --allow-anonymous.
ENV TELESYMD_LISTEN=0.0.0.0:7433 \
    TELESYMD_HTTP=0.0.0.0:7434 \
    TELESYMD_STORE=/var/lib/telesym \
    TELESYMD_DISK_CACHE=/var/cache/telesym
EXPOSE 7433 7434
ENTRYPOINT ["telesymd"]
