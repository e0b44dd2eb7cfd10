import pandas as pd
from harness import CHURN


def test_all_that_differs_from_the_live_version_is_listed(server, name):
    def ask(version, **fields):
        return server.get(f"/models/{name}@{version}/compatibility", params=fields).json()

    rows = pd.read_csv(CHURN)
    server.train(rows, name=name, activate=False)
    assert ask(1) == {"model": f"{name}@1", "against": None, "compatible": True, "changes": []}
    server.train(rows, name=name)
    server.train(rows.rename(columns={"months": "tenure"}), name=name, positive="no")
    server.train(rows, name=name, exclude="plan", threshold=0.3, activate=False)
    assert ask(1) == {"model": f"{name}@1", "against": f"{name}@2", "compatible": True, "changes": []}
    assert not ask(3)["compatible"]
    assert [tuple(change.values()) for change in ask(3)["changes"]] == [
        ("Its classes are 'yes', 'no', not 'no', 'yes'.", True),
        ("It needs new features: 'tenure'.", True),
        ("It no longer uses 'months', so rows sent as lists must drop those values.", False),
    ]
    assert ask(4)["compatible"]
    assert ask(4)["changes"][-1]["message"] == "Its threshold is 0.3, not 0.5."
    assert not ask(2, against=f"{name}@4")["compatible"]
    assert ask(2, against=f"{name}@9")["status"] == 404
