ARG BASE=python:3.13-slim

FROM ${BASE} AS build
RUN python -m venv /opt/logitd
COPY requirements.txt /src/
RUN /opt/logitd/bin/pip install --no-cache-dir --requirement /src/requirements.txt
COPY pyproject.toml README.md LICENSE /src/
COPY app /src/app
RUN /opt/logitd/bin/pip install --no-cache-dir --no-deps /src

FROM ${BASE}
RUN useradd --uid 10001 --create-home logitd && install -d -o logitd -g logitd /models
COPY --from=build /opt/logitd /opt/logitd
ENV PATH=/opt/logitd/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    LOGITD_HOST=0.0.0.0 \
    LOGITD_MODELS=/models
USER 10001
WORKDIR /home/logitd
VOLUME /models
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=10s \
    CMD ["python", "-c", "import http.client as h; from logitd.common.settings import Settings; c = h.HTTPConnection('127.0.0.1', Settings().listening_port); c.request('GET', '/health'); assert c.getresponse().status == 200"]
ENTRYPOINT ["logitd"]
CMD ["serve"]
