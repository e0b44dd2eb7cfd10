"""Open Inference Protocol V2."""

from fastapi import APIRouter

router = APIRouter()
