import gzip
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection

import httpx
import psutil
import pytest
from harness import CHURN, CUSTOMER, TRAINING, helpers, is_gone, serving


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    """One training at a time, and one waiting."""
    env = {"LOGITD_TRAINERS": "1", "LOGITD_MAX_QUEUE": "1"}
    with serving(tmp_path_factory.mktemp("narrow"), env=env) as server:
        yield server


@pytest.fixture
def follow(until):
    """The job, once one of its fields has this value."""

    def wait(server, job, key, value):
        return until(lambda: (now := server.get(f"/jobs/{job['id']}").json())[key] == value and now)

    return wait


def submit(server, table=CHURN, **fields):
    reply = server.upload("/train", table, wait=False, **fields)
    assert reply.status_code == 202, reply.text
    assert reply.headers["location"] == f"/jobs/{reply.json()['id']}"
    return reply.json()


def descendants(server):
    return psutil.Process(server.process.pid).children(recursive=True)


def temporary_files(server):
    return list((server.models.parent / "tmp").iterdir())


def test_any_worker_reports_a_job(workers, both, follow, name):
    owner, other = both(workers)
    job = follow(other, submit(owner, gzip.compress(CHURN.read_bytes()), name=name), "status", "succeeded")
    assert (job["model"], job["progress"], job["error"]) == (f"{name}@1", 1, None)
    assert job["result"] == other.get(f"/models/{name}").json()
    assert job["created"] <= job["started"] <= job["finished"]
    assert other.delete(f"/jobs/{job['id']}").json()["code"] == "job_finished"


def test_a_held_job_trains_only_once_any_worker_starts_it(workers, both, follow, name):
    owner, other = both(workers)
    dropped, *held = (submit(owner, name=name, hold=True) for _ in range(3))
    for starter, job in zip((owner, other), held, strict=True):
        assert other.get(f"/jobs/{job['id']}").json()["stage"] == "held"
        assert starter.post(f"/jobs/{job['id']}/start").status_code == 200
        follow(other, job, "status", "succeeded")
    assert other.delete(f"/jobs/{dropped['id']}").json()["status"] == "cancelled"
    assert owner.post(f"/jobs/{dropped['id']}/start").json()["status"] == "cancelled"
    assert owner.get(f"/models/{name}").json()["version"] == 2
    assert "needs wait=false" in owner.refusal(CHURN, hold=True)["detail"]


@pytest.mark.skipif(not psutil.LINUX or len(os.sched_getaffinity(0)) < 2, reason="needs two cores on Linux")
def test_a_training_leaves_a_core_while_any_worker_predicts(
    workers, both, served, follow, until, name, endless
):
    def most_cores_left():
        cores = os.sched_getaffinity(0)
        with suppress(psutil.NoSuchProcess):
            return max(len(cores - set(process.cpu_affinity())) for process in helpers(workers, TRAINING))

    owner, other = both(workers)
    owner.train(CHURN, name=name)
    job = follow(owner, submit(owner, name=name, **endless), "stage", "fitting")
    until(lambda: served(other, name) and most_cores_left())
    until(lambda: most_cores_left() == 0)
    assert owner.delete(f"/jobs/{job['id']}").json()["status"] == "cancelled"


def test_any_worker_cancels_a_job(workers, both, follow, name, endless):
    owner, other = both(workers)
    job = follow(other, submit(owner, name=name, **endless), "stage", "fitting")
    assert job["status"] == "running"
    assert 0 < job["progress"] < 1
    for client in (other, owner):
        assert client.delete(f"/jobs/{job['id']}").json()["status"] == "cancelled"
    assert owner.train(CHURN, name=name)["version"] == 1


def test_the_form_reaches_the_training_as_it_was_given(server, follow, name):
    """`refit=auto` looks at which fields were given, and `wait` is no parameter of the model."""
    for given, refits in (({}, True), ({"test_size": 0.2}, False)):
        job = follow(server, submit(server, name=name, penalty="none", **given), "status", "succeeded")
        assert job["result"]["params"]["refit"] == refits
        assert "wait" not in job["result"]["params"]


def test_a_failed_job_carries_the_problem(server, follow):
    job = follow(server, submit(server, target="nope"), "status", "failed")
    assert job["error"] == server.refusal(CHURN, target="nope")
    assert server.upload("/train", CHURN, wait=False, C=-1).status_code == 422  # known before any job starts


@pytest.mark.parametrize("job_id", ["1", "%2e%2e", f"20270101-{'0' * 20}"])
def test_an_unknown_job_is_not_found(server, job_id):
    for method in ("GET", "DELETE"):
        assert server.request(method, f"/jobs/{job_id}").json()["code"] == "job_not_found"


def test_the_queue_is_bounded_and_cancelling_frees_it(narrow, follow, endless):
    running = follow(narrow, submit(narrow, **endless), "stage", "fitting")
    waiting, (trainer,) = submit(narrow), descendants(narrow)
    reply = narrow.upload("/train", CHURN)
    assert (reply.status_code, reply.json()["code"]) == (503, "queue_full")
    assert int(reply.headers["retry-after"]) > 0
    assert narrow.get(f"/jobs/{waiting['id']}").json()["status"] == "queued"
    for job in (waiting, running):
        assert narrow.delete(f"/jobs/{job['id']}").json()["status"] == "cancelled"
    assert is_gone(trainer)
    assert not temporary_files(narrow)
    assert narrow.get("/models").json() == {"models": []}


def test_a_dying_trainer_fails_only_its_own_job(narrow, follow, name, endless):
    summary = narrow.train(CHURN, name=name)
    doomed = follow(narrow, submit(narrow, **endless), "stage", "fitting")
    waiting, (trainer,) = submit(narrow, name=name), descendants(narrow)
    trainer.kill()
    assert follow(narrow, doomed, "status", "failed")["error"]["code"] == "training_died"
    assert narrow.ask("/predict", summary, CUSTOMER)["predictions"] == ["yes"]
    assert follow(narrow, waiting, "status", "succeeded")["model"] == f"{name}@2"
    assert not temporary_files(narrow)


def test_a_trainer_out_of_memory_fails_only_its_own_job(narrow, name):
    narrow.train(CHURN, name=name)
    (trainer,) = descendants(narrow)
    usual = trainer.rlimit(psutil.RLIMIT_AS)
    trainer.rlimit(psutil.RLIMIT_AS, (trainer.memory_info().vms + 50 * 2**20, usual[1]))
    header, rows = CHURN.read_text().split("\n", 1)
    reply = narrow.upload("/train", f"{header}\n{rows * 1000}", name=name, expand="splines+interactions")
    assert (reply.status_code, reply.json()["code"]) in [(503, "out_of_memory"), (503, "training_died")]
    with suppress(psutil.NoSuchProcess):
        trainer.rlimit(psutil.RLIMIT_AS, usual)
    assert narrow.train(CHURN, name=name)["version"] == 2


def test_a_client_that_hangs_up_stops_its_training(narrow, until, name, endless):
    narrow.train(CHURN, name=name)
    (trainer,) = descendants(narrow)
    form = httpx.Request(
        "POST", narrow.url, files={"file": CHURN.read_bytes()}, data=endless | {"name": name}
    )
    idle_seconds = trainer.cpu_times().user
    with closing(HTTPConnection("127.0.0.1", narrow.base_url.port)) as connection:
        connection.request("POST", "/train", form.read(), form.headers)
        until(lambda: trainer.cpu_times().user > idle_seconds + 0.2)
    until(lambda: is_gone(trainer))
    assert narrow.train(CHURN, name=name)["version"] == 2


def test_a_training_has_a_time_limit(tmp_path, endless):
    with serving(tmp_path, env={"LOGITD_MAX_TRAINING_SECONDS": "0.5"}) as server:
        assert server.refusal(CHURN, **endless)["code"] == "time_limit"


@pytest.mark.parametrize(("sign", "count"), [(signal.SIGKILL, 1), (signal.SIGTERM, 1), (signal.SIGKILL, 2)])
def test_a_job_cut_off_by_a_restart_has_failed(tmp_path, follow, until, endless, sign, count):
    with serving(tmp_path, "--workers", str(count)) as server:
        job = follow(server, submit(server, **endless), "stage", "fitting")
        processes = descendants(server)
        server.process.send_signal(sign)
        until(lambda: all(map(is_gone, processes)))
    with serving(tmp_path, env={"LOGITD_TRAINERS": "0"}) as server:
        job = server.get(f"/jobs/{job['id']}").json()
        assert (job["status"], job["error"]["code"]) == ("failed", "interrupted")
        until(lambda: not temporary_files(server))
        assert not descendants(server)
        assert server.upload("/train", CHURN).json()["code"] == "training_off"


@pytest.mark.parametrize("count", [1, 2])
def test_sigterm_drains_requests_and_leaves_nothing(tmp_path, until, count):
    with serving(tmp_path, "--workers", str(count)) as server, ThreadPoolExecutor(1) as pool:
        until(lambda: len(helpers(server, TRAINING)) == count)
        for trainer in (held := helpers(server, TRAINING)):
            trainer.suspend()
        training = pool.submit(server.train, CHURN)
        until(lambda: list(tmp_path.glob("tmp/*/part-*")))  # the upload has arrived
        processes = descendants(server)
        server.process.terminate()
        for trainer in held:
            with suppress(psutil.NoSuchProcess):  # an idle worker has ended its own
                trainer.resume()
        assert training.result()["version"] == 1
        assert server.process.wait(60) == 0
        until(lambda: all(map(is_gone, processes)))
        assert not temporary_files(server)


def test_a_request_past_the_drain_is_told_so(tmp_path, until, endless):
    with serving(tmp_path, env={"LOGITD_DRAIN_SECONDS": "0"}) as server, ThreadPoolExecutor(1) as pool:
        training = pool.submit(server.upload, "/train", CHURN, **endless)
        until(lambda: list(tmp_path.glob("tmp/*/part-*")))
        server.process.terminate()
        assert (training.result().status_code, training.result().json()["code"]) == (503, "interrupted")
        assert server.process.wait(60) == 0
        assert not temporary_files(server)


def test_a_worker_that_trains_and_predicts_never_loads_polars(narrow, name):
    narrow.ask("/predict", narrow.train(CHURN, name=name), CUSTOMER)
    worker, (trainer,) = psutil.Process(narrow.process.pid), descendants(narrow)
    assert [any("polars" in m.path for m in process.memory_maps()) for process in (worker, trainer)] == [
        False,
        True,
    ]
    assert trainer.nice() > worker.nice()
