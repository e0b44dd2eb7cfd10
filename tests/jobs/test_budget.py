"""All trainings of a service share LOGITD_MEMORY_MB."""

import time
from contextlib import closing

import pandas as pd
import psutil
import pytest
from harness import CHURN, serving

from logitd.common.limits import Limits
from logitd.datasets.placement import Resources, place
from logitd.jobs.budget import Budget
from logitd.table.options import ReadOptions

MB = 2**20
ONE_AT_A_TIME = {"LOGITD_MEMORY_MB": "500"}


def submit(server, **fields):
    return server.upload("/train", CHURN, wait=False, **fields).headers["location"]


@pytest.fixture
def reach(until):
    return lambda server, job, stage: until(lambda: server.get(job).json()["stage"] == stage)


def test_jobs_get_their_memory_in_the_order_of_asking(tmp_path):
    needs = {"a": 40, "b": 60, "huge": 900, "small": 1}
    with closing(Budget(100, tmp_path)) as one, closing(Budget(100, tmp_path)) as other:
        for budget, job in zip([one, other] * 2, needs, strict=True):
            budget.request(job, needs[job])
        for ending, granted in [("a", ["a", "b"]), ("b", ["b"]), ("huge", ["huge"]), ("small", ["small"])]:
            with other.releasing(ending):
                assert [job for job in needs if one.is_granted(job)] == granted
            del needs[ending]


def test_a_training_reserves_by_its_size_and_may_take_the_whole_budget(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_bytes(b"x,y\n" + b"1,0\n2,1\n" * 2**18)  # a million cells

    def placed(**resources):
        asked = []
        with place(path, None, ReadOptions(), Limits(), Resources(reserve=asked.append, **resources), 1) as (
            home,
            _,
        ):
            return home, round(sum(asked) / MB)

    assert placed(memory_mb=1000) == placed(memory_mb=331) == ("memory", 330)
    assert placed(memory_mb=1000, test_file=path) == ("memory", 360)
    assert placed(memory_mb=100)[0] == "disk"


def test_a_training_waits_for_another_workers_memory(tmp_path, both, reach, endless):
    with serving(tmp_path, "--workers", "2", env=ONE_AT_A_TIME) as server:
        one, other = both(server)
        reach(one, first := submit(one, **endless), "fitting")
        reach(one, dropped := submit(other), "waiting")
        reach(one, second := submit(other, **endless), "waiting")
        reach(one, third := submit(one, name="third"), "waiting")
        assert one.delete(dropped).json()["status"] == "cancelled"
        assert one.delete(first).json()["status"] == "cancelled"
        reach(one, second, "fitting")
        assert one.get(third).json()["stage"] == "waiting"

        # A worker that is killed releases nothing itself.
        ours = other.get("/health").extensions["network_stream"].get_extra_info("client_addr")
        workers = psutil.Process(server.process.pid).children()
        (worker,) = (child for child in workers if ours in [c.raddr for c in child.net_connections()])
        worker.kill()
        reach(one, third, "done")
        assert one.get("/models/third").json()["fit"]["rows_in"] == "memory"


def test_trainings_that_fit_together_run_together(tmp_path, reach, endless):
    with serving(tmp_path, env={"LOGITD_MEMORY_MB": "700"}) as server:
        reach(server, submit(server, **endless), "fitting")
        assert server.train(CHURN)["version"] == 1


def test_the_wait_does_not_count_against_the_time_limit(tmp_path, reach):
    limit = 5
    env = ONE_AT_A_TIME | {"LOGITD_MAX_TRAINING_SECONDS": str(limit), "LOGITD_SHARED_FOLDER": str(tmp_path)}
    with serving(tmp_path, env=env) as server, closing(Budget(500 * MB, tmp_path)) as budget:
        with budget.releasing("other"):
            budget.request("other", 500 * MB)
            reach(server, job := submit(server), "waiting")
            time.sleep(limit)
        assert server.get(job).json()["status"] != "failed"
        reach(server, job, "done")


def test_two_jobs_that_ask_again_do_not_wait_for_each_other():
    with closing(Budget(100, None)) as budget:
        for job, n_bytes in [("a", 40), ("b", 40), ("a", 90), ("b", 90)]:
            budget.request(job, n_bytes)
        assert [budget.is_granted(job) for job in "ab"] == [True, False]
        with budget.releasing("a"):
            pass
        assert budget.is_granted("b")


def test_counting_the_text_of_parquet_has_a_reservation_of_its_own(tmp_path):
    pd.DataFrame({"note": ["the food was cold " * 20] * 5000}).to_parquet(path := tmp_path / "rows")
    asked = []
    with place(path, None, ReadOptions(), Limits(), Resources(reserve=asked.append), 1):
        to_count, to_train = (n_bytes - 300 * MB for n_bytes in asked)
    assert path.stat().st_size < to_count < MB
    assert to_train > 5000 * 80 * 50  # for each word
