"""ONNX Runtime and three databases, running what a server exports."""

import os
import sqlite3

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when ONNX Runtime is imported

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import psycopg

SQL_TYPES = {"f": "DOUBLE PRECISION", "i": "INTEGER", "b": "BOOLEAN", "M": "TIMESTAMP", "O": "TEXT"}


def export(server, summary, **query):
    reply = server.get(f"/models/{summary['model']}/export", params=query)
    assert reply.status_code == 200, reply.text
    return reply


def run_onnx(server, summary, frame):
    graph = export(server, summary, format="onnx").content
    onnx.checker.check_model(graph, full_check=True)
    session, feed = onnxruntime.InferenceSession(graph), {}
    for tensor, feature in zip(session.get_inputs(), summary["features"], strict=True):
        cells = frame[feature["name"]]
        assert tensor.name == feature["name"] + "_" * (feature["name"] == "label")
        if tensor.type == "tensor(string)":
            cells = cells.astype(object).fillna("").map(str)
        elif cells.dtype.kind == "M":
            cells = (cells - pd.Timestamp(0)) / pd.Timedelta(days=1)
        else:
            cells = pd.to_numeric(cells, errors="coerce").astype(float)
        feed[tensor.name] = cells.to_numpy()[:, None]
    labels, probabilities = session.run(["label", "probabilities"], feed)
    return labels.tolist(), probabilities


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, frame):
        columns = ", ".join(
            f'"{n.replace(chr(34), 2 * chr(34))}" {SQL_TYPES[t.kind]}' for n, t in frame.dtypes.items()
        )
        self.connection.execute("DROP TABLE IF EXISTS t")
        self.connection.execute(f"CREATE TEMPORARY TABLE t (place INTEGER, {columns})")
        cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
        rows = [
            [i, *(str(c) if isinstance(c, pd.Timestamp) else c for c in row)] for i, row in enumerate(cells)
        ]
        marks = ", ".join(["%s" if self.dialect == "postgresql" else "?"] * len(rows[0]))
        if self.dialect == "duckdb":  # which inserts single rows slowly
            self.connection.from_df(frame.reset_index(drop=True).reset_index()).insert_into("t")
        else:
            self.connection.cursor().executemany(f"INSERT INTO t VALUES ({marks})", rows)

    def select(self, expression):
        return self.connection.execute(f"SELECT {expression} FROM t ORDER BY place").fetchall()

    def run(self, server, summary, frame):
        self.load(frame)
        query = {"format": "sql", "dialect": self.dialect}
        shares = np.array(self.select(export(server, summary, **query).text), float)
        labels = [label for (label,) in self.select(export(server, summary, output="label", **query).text)]
        return labels, np.hstack([1 - shares, shares]) if shares.shape[1] == 1 else shares


def connect(dialect, setting):
    if dialect == "postgresql":
        return psycopg.connect(setting("LOGITD_TEST_POSTGRES"), autocommit=True)
    return sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect()
