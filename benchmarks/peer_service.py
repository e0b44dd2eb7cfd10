"""The usual hand-made service: FastAPI, pandas and scikit-learn. The benchmarks run it beside logitd."""

import os

import joblib
import numpy as np
import pandas as pd
from fastapi import FastAPI, UploadFile
from pydantic import BaseModel
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

app = FastAPI()
model = joblib.load(os.environ["PEER_MODEL"]) if "PEER_MODEL" in os.environ else None


class Rows(BaseModel):
    features: list[list[float]]


class NamedRow(BaseModel):
    features: dict[str, float]


class Text(BaseModel):
    text: str


class Probabilities(BaseModel):
    probabilities: list[list[float]]


@app.get("/health")
async def health() -> None:
    return None


@app.post("/predict_proba")
async def predict_proba(rows: Rows) -> Probabilities:
    return Probabilities(probabilities=model.predict_proba(np.array(rows.features)).tolist())


@app.post("/predict_proba_by_name")
async def predict_proba_by_name(row: NamedRow) -> Probabilities:
    values = [row.features[f"x{column}"] for column in range(model.n_features_in_)]
    return Probabilities(probabilities=model.predict_proba(np.array([values])).tolist())


@app.post("/predict_text")
async def predict_text(row: Text) -> Probabilities:
    return Probabilities(probabilities=model.predict_proba([row.text]).tolist())


@app.post("/train")
def train(file: UploadFile, header: bool = True, drop: str = "", solver: str = "lbfgs") -> dict[str, float]:
    """It is told what logitd finds out for itself: the header, and which column is an identifier."""
    table = pd.read_csv(file.file, header=0 if header else None, na_values=" ").rename(columns=str)
    X, y = table.iloc[:, :-1].drop(columns=drop.split()), table.iloc[:, -1]
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    numeric = list(X.select_dtypes("number"))
    encoder = StandardScaler()
    if len(numeric) < X.shape[1]:
        encoder = make_column_transformer(
            (make_pipeline(SimpleImputer(add_indicator=True), encoder), numeric),
            remainder=OneHotEncoder(handle_unknown="ignore"),
        )
    pipeline = make_pipeline(encoder, LogisticRegression(solver=solver, max_iter=1000)).fit(X, y)
    shares = pipeline.predict_proba(X_test)
    joblib.dump(pipeline, "model.joblib")
    predicted = pipeline.classes_[shares.argmax(axis=1)]
    return {"auc": roc_auc_score(y_test, shares[:, 1]), "accuracy": accuracy_score(y_test, predicted)}
