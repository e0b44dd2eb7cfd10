# `docker compose up -d`, then `docker compose logs` for the key, unless you set one.
# docs/deployment.md describes every setting.
x-container: &container
  image: logitd
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # rotates, where the default grows without bound

x-dask: &dask
  profiles: [dask]
  pull_policy: never # the service logitd builds the image
  entrypoint: [dask]
  healthcheck:
    disable: true # the image's own asks logitd

x-s3: &s3
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  AWS_ENDPOINT_URL:
  AWS_REGION:

services:
  logitd:
    <<: *container
    build: .
    ports:
      - "127.0.0.1:8000:8000" # put a proxy with TLS in front before you widen this
    environment: # a name with no value is taken from your shell or from .env
      <<: *s3
      LOGITD_API_KEY:
      LOGITD_PREDICT_KEY:
      LOGITD_WORKERS: ${LOGITD_WORKERS:-2}
      LOGITD_MODELS: ${LOGITD_MODELS:-/models}
      LOGITD_DATA_ROOT: ${LOGITD_DATA_ROOT:-/data}
      LOGITD_DASK_SCHEDULER:
      LOGITD_MEMORY_MB:
      LOGITD_ROOT_PATH:
    volumes:
      - models:/models
      - ./data:/data:ro
    stop_grace_period: 40s # beyond LOGITD_DRAIN_SECONDS

  # The profile `dask`, which docs/scaling.md describes. Dask runs any code that reaches it: publish no port.
  scheduler:
    <<: [*dask, *container]
    command: [scheduler, --no-dashboard]

  worker:
    <<: [*dask, *container]
    command: [worker, "tcp://scheduler:8786", --nthreads, "1", --no-dashboard]
    environment: *s3
    volumes:
      - ./data:/data:ro
    depends_on: [scheduler]

volumes:
  models:
