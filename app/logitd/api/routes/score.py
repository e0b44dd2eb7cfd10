"""Scoring a file."""

from fastapi import APIRouter

router = APIRouter()
