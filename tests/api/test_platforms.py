"""The environments that Kubernetes and hosting platforms give a container."""

import json
import os
import re
import socket
import subprocess
import sys

import pytest
import yaml
from harness import CHURN, CUSTOMER, ROOT, example, free_port, serving

from logitd import load
from logitd.common.settings import Settings

DOCKERFILE = (ROOT / "Dockerfile").read_text()
IMAGE_ENV = dict(re.findall(r"(LOGITD_\w+)=(\S+)", DOCKERFILE))
HEALTH_CHECK = json.loads(re.search(r"^    CMD (.*)", DOCKERFILE, re.MULTILINE)[1])
VARIABLES = {f"LOGITD_{name.upper()}" for name in Settings.model_fields}
LOGITD = (sys.executable, "-m", "logitd")
# A process that may not write to any file finds no usable temporary folder. Its output goes through a pipe.
READ_ONLY = (
    "bash",
    "-c",
    'exec > >(cat) 2>&1; ulimit -f 0; unset COVERAGE_PROCESS_CONFIG; exec "$@"',
    "-",
    *LOGITD,
)


def service_links(*names):
    """The variables that Kubernetes adds for Services of these names."""
    address = "tcp://10.96.0.7:80"
    suffixes = {"SERVICE_HOST": "10.96.0.7", "SERVICE_PORT": "80", "SERVICE_PORT_HTTP": "80", "PORT": address}
    suffixes |= {"PORT_80_TCP": address, "PORT_80_TCP_PROTO": "tcp", "PORT_80_TCP_PORT": "80"}
    prefixes = [name.upper().replace("-", "_") for name in names]
    return {f"{prefix}_{suffix}": value for prefix in prefixes for suffix, value in suffixes.items()}


LINKS = service_links("logitd", *(name.lower().replace("_", "-") for name in VARIABLES))


def run(command, folder, env):
    return subprocess.run(
        command, env=os.environ | env, cwd=folder, capture_output=True, text=True, timeout=120
    )


@pytest.mark.parametrize(
    ("env", "port"),
    [
        ({}, 8000),
        ({"PORT": "8080"}, 8080),
        ({"PORT": "8080", "LOGITD_PORT": "9000"}, 9000),
        ({"PORT": "8080", "LOGITD_PORT": ""}, 8080),
        (LINKS, 8000),
        ({"PORT": "8080", "LOGITD_PORT": "udp://[fd00::7]:80"}, 8080),
    ],
)
def test_which_port(monkeypatch, env, port):
    for name, value in ({"PORT": ""} | env).items():
        monkeypatch.setenv(name, value)
    assert Settings().listening_port == port


def test_train_and_load_mind_no_port(tmp_path, monkeypatch):
    for name, value in (LINKS | {"PORT": "a pipe", "LOGITD_MODELS": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    assert run([*LOGITD, "train", CHURN], tmp_path, {}).returncode == 0
    assert load("default").predict([CUSTOMER]) == ["yes"]


@pytest.mark.parametrize(
    "env",
    [
        {"PORT": "http"},
        {"LOGITD_PORT": "http"},
        {"LOGITD_DATA_ROOT": "gs://bucket"},
        {"LOGITD_ROOT_PATH": "/a b"},
    ],
    ids=lambda env: next(iter(env)),
)
def test_a_wrong_setting_is_named_at_the_start(tmp_path, env):
    done = run([*LOGITD, "serve"], tmp_path, env)
    assert (done.returncode, f" {next(iter(env))}" in done.stderr) == (2, True)


def test_the_manifest_agrees_with_the_image_and_the_service(tmp_path):
    objects = {item["kind"]: item for item in yaml.safe_load_all(example("deployment.md", "yaml"))}
    deployment, service = objects["Deployment"]["spec"], objects["Service"]
    pod = deployment["template"]["spec"]
    (container,) = pod["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    mounts = {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]}
    probes = [container[name]["httpGet"] for name in ("readinessProbe", "livenessProbe")]
    env = {variable["name"]: variable.get("value", "a-secret") for variable in container["env"]}

    labels = deployment["template"]["metadata"]["labels"]
    assert deployment["selector"]["matchLabels"] == service["spec"]["selector"] == labels
    used = {service["spec"]["ports"][0]["targetPort"], *(probe["port"] for probe in probes)}
    assert {ports[name] for name in used} == {Settings().listening_port}
    assert f"EXPOSE {Settings().listening_port}\n" in DOCKERFILE
    assert f"USER {pod['securityContext']['fsGroup']}\n" in DOCKERFILE
    assert pod["terminationGracePeriodSeconds"] >= Settings().drain_seconds + 15
    claim = mounts[IMAGE_ENV["LOGITD_MODELS"]]["persistentVolumeClaim"]["claimName"]
    assert claim == objects["PersistentVolumeClaim"]["metadata"]["name"]
    assert "emptyDir" in mounts["/tmp"]
    assert env.keys() <= VARIABLES

    # Only the folder, the address and the port differ from the pod's.
    local = {
        "LOGITD_MODELS": str(tmp_path / "models"),
        "LOGITD_HOST": "127.0.0.1",
        "PORT": str(port := free_port()),
    }
    env = IMAGE_ENV | service_links(service["metadata"]["name"]) | env | local
    with serving(tmp_path, env=env | {"LOGITD_TRAINERS": "0"}, port=port) as server:
        for probe in probes:
            assert server.get(probe["path"], headers={"Host": "10.244.0.5:8000"}).status_code == 200
        assert server.get("/models").status_code == 401
        assert run([sys.executable, *HEALTH_CHECK[1:]], tmp_path, env).returncode == 0
    assert run([sys.executable, *HEALTH_CHECK[1:]], tmp_path, env).returncode == 1


def test_compose_and_the_manual_name_the_real_settings():
    environment = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]["logitd"]["environment"]
    assert {name for name in environment if name.startswith("LOGITD_")} <= VARIABLES
    assert {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"} <= environment.keys()
    documented = set(re.findall(r"LOGITD_\w+", (ROOT / "docs/deployment.md").read_text()))
    assert documented == VARIABLES - {"LOGITD_SHARED_FOLDER"}


def test_an_idle_connection_is_closed_after_the_set_time(tmp_path):
    assert Settings().keep_alive_seconds > 600
    with (
        serving(tmp_path, env={"LOGITD_KEEP_ALIVE_SECONDS": "1", "LOGITD_TRAINERS": "0"}) as server,
        socket.create_connection(("127.0.0.1", server.base_url.port), 30) as connection,
    ):
        connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert b"".join(iter(lambda: connection.recv(1000), b"")).startswith(b"HTTP/1.1 200")


def test_with_no_temporary_folder_several_workers_say_so(tmp_path):
    done = run([*READ_ONLY, "serve", "--workers", "2", "--port", "0"], tmp_path, {})
    assert (done.returncode, "TMPDIR" in done.stdout, "Traceback" in done.stdout) == (2, True, False)


def test_with_no_temporary_folder_one_worker_predicts_and_refuses_uploads(tmp_path, server):
    model = server.train(CHURN, name="read-only")["model"]
    with serving(tmp_path, env={"LOGITD_MODELS": str(server.models)}, command=READ_ONLY) as limited:
        for rows in (1, 10_000):  # by the worker, and by its helper
            assert (
                limited.ask("/predict", {"model": model}, [CUSTOMER] * rows)["predictions"] == ["yes"] * rows
            )
        for path in ("/train", "/preview", "/models", f"/score?model={model}", f"/metrics?model={model}"):
            reply = limited.upload(path, CHURN)
            assert (reply.status_code, "TMPDIR" in reply.json()["detail"]) == (503, True)
        csv = {"content": CHURN.read_bytes(), "headers": {"Content-Type": "text/csv"}}
        reply = limited.post(f"/invocations?model={model}", **csv)
        assert reply.is_success or "TMPDIR" in reply.json()["message"]
    assert '"stack"' not in limited.log.read_text()
