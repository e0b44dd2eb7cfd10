"""Trains, predicts and measures against a service at URL; with `again`, only reads what is stored.

Usage: smoke.py URL [again]
"""

import os
import sys
import time
from pathlib import Path

import httpx

DATA = Path(os.environ["LOGITD_TEST_DATA"])
FILES = {"telco.csv": "", "titanic.csv": "Survived", "adult.data": "", "ex2data1.txt": ""}

key = os.environ.get("LOGITD_API_KEY")
client = httpx.Client(
    base_url=sys.argv[1], headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=60
)
for _ in range(300):
    try:
        client.get("/health")
        break
    except httpx.TransportError:
        time.sleep(0.1)

for name, target in FILES.items():
    if "again" not in sys.argv:
        upload = {"file": (DATA / name).read_bytes()}
        client.post("/train", files=upload, data={"name": name, "target": target}).raise_for_status()
    features = client.get(f"/models/{name}").raise_for_status().json()["features"]
    row = [feature.get("levels", [1])[0] for feature in features]
    for route in ("/predict", "/predict_proba"):
        client.post(route, json={"model": name, "features": row}).raise_for_status()
    auc = client.get("/metrics", params={"model": name}).json()["auc"]
    assert auc > 0.8, (name, auc)
for page in ("/", "/docs", "/docs/static/swagger-ui-bundle.js"):
    client.get(page).raise_for_status()
print("smoke test passed")
