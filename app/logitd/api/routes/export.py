"""Downloads of a model."""

from fastapi import APIRouter

router = APIRouter()
