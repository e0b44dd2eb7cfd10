"""What operators and their tools call."""

from fastapi import APIRouter

from logitd import __version__

router = APIRouter(tags=["operations"])


@router.get("/health")
async def health() -> dict[str, str]:
    """Answers as long as the service is alive."""
    return {"status": "ok", "version": __version__}
