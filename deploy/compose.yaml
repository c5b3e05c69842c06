# telesymd on MinIO, reachable from this machine only. docs/deploy.md has the steps.
name: telesym

services:
  minio:
    image: minio/minio:RELEASE.2025-01-20T14-49-07Z
    # On a single drive, a folder is a bucket.
    entrypoint: [sh, -c, mkdir -p /data/symbols && exec minio server /data]
    environment:
      MINIO_ROOT_USER: telesym
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:?set it to at least 8 characters}
      MINIO_UPDATE: "off"
    volumes: [store:/data]
    restart: unless-stopped

  telesymd:
    image: telesym
    pull_policy: build
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      TELESYMD_STORE: s3://symbols/telesym
      TELESYMD_S3_ENDPOINT: http://minio:9000
      TELESYMD_TOKENS: /etc/telesym/tokens
      AWS_ACCESS_KEY_ID: telesym
      AWS_SECRET_ACCESS_KEY: ${MINIO_PASSWORD:?set it to at least 8 characters}
    ports: ["127.0.0.1:7433:7433", "127.0.0.1:7434:7434"]
    # With the folder mounted, the daemon also sees a token file that an editor has replaced.
    volumes: ["cache:/var/cache/telesym", "./secrets:/etc/telesym:ro"]
    tmpfs: [/tmp]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on: [minio]
    # The daemon exits while MinIO is not yet up.
    restart: unless-stopped
    stop_grace_period: 45s

volumes:
  store:
  cache:
