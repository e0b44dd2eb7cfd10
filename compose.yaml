# `docker compose up -d`, then `docker compose logs` for the key, unless you set one.
# docs/deployment.md describes every setting.
services:
  logitd:
    build: .
    image: logitd
    ports:
      - "127.0.0.1:8000:8000" # put a proxy with TLS in front before you widen this
    environment: # a name with no value is taken from your shell or from .env
      LOGITD_API_KEY:
      LOGITD_PREDICT_KEY:
      LOGITD_WORKERS: ${LOGITD_WORKERS:-2}
      LOGITD_MODELS: ${LOGITD_MODELS:-/models}
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_ENDPOINT_URL:
      AWS_REGION:
    volumes:
      - models:/models
    init: true
    restart: unless-stopped
    stop_grace_period: 40s # beyond LOGITD_DRAIN_SECONDS
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local # rotates, where the default grows without bound

volumes:
  models:
