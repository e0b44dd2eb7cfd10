"""MLflow's scoring protocol."""

from fastapi import APIRouter

router = APIRouter()
