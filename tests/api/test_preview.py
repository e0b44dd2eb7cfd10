"""POST /preview."""

from harness import CHURN


def test_a_preview_tells_what_training_then_does(server):
    seen, summary = server.upload("/preview", CHURN).json(), server.train(CHURN, name="previewed")
    kinds = {column["name"]: column["kind"] for column in seen["columns"]}
    assert (seen["rows"], seen["target"], seen["input"]) == (1000, summary["target"], summary["input"])
    assert kinds == {feature["name"]: feature["kind"] for feature in summary["features"]} | {
        "customer_id": "identifier",
        "churned": "categorical",
    }
    assert seen["columns"][2]["cells"][:2] == ["", "93.91"]


def test_a_preview_shows_faults_instead_of_stopping_at_them(server):
    rows = "flag,size,group\n" + "".join(f"{n % 2},{n}.5,{n % 3}\n" for n in range(40)) + "1,big,0\n"
    seen = server.upload("/preview", rows).json()
    assert seen["target"] is None
    assert "'big' in line 42" in seen["columns"][1]["problem"]
    assert server.upload("/preview", rows, missing="big").json()["columns"][1]["kind"] == "numeric"


def test_a_trailing_delimiter_adds_no_column(server):
    assert server.upload("/preview", CHURN.read_text().replace("\n", ",\n")).json()["target"] == "churned"
