"""Draws docs/images/speed.svg from the ratios in docs/benchmarks.md."""

import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
# Each bar's label, and how its row begins in the tables.
BARS = {
    "Predict one row": "one row, as a list",
    "Predict 800 rows": "800 rows |",
    "Upload and train telco.csv": "telco.csv | 1 |",
    "Upload and train 256 MB": "600,000 x 50 | 256",
    "Fit 1,000 x 10": "1,000 x 10",
    "Fit 200,000 x 200": "200,000 x 200",
    "Fit 20,000 x 1,000": "20,000 x 1,000",
    "Fit with 1,500 levels": "500,000 rows, 10 numeric",
    "Fit 7 classes": "200,000 x 40 in 7",
    "Fit a lasso": "lasso",
    "Cross-validate C": "`C=auto`",
}
LEFT, UNIT, ROW = 230, 30, 26

lines = (DOCS / "benchmarks.md").read_text().splitlines()
shapes = []
for index, (label, start) in enumerate(BARS.items()):
    row = next(line for line in lines if line.startswith(f"| {start}"))
    ratio, top = float(re.findall(r"([\d.]+)x\b", row)[-1]), 36 + ROW * index
    shapes += [
        f'<text x="{LEFT - 10}" y="{top + 14}" text-anchor="end">{label}</text>',
        f'<rect x="{LEFT}" y="{top}" width="{ratio * UNIT:.0f}" height="18" rx="2" fill="#0f766e"/>',
        f'<text x="{LEFT + ratio * UNIT + 6:.0f}" y="{top + 14}">{ratio}x</text>',
    ]
height = 44 + ROW * len(BARS)
(DOCS / "images/speed.svg").write_text(
    f'<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{height}" font-family="sans-serif" font-size="13">\n'
    '<rect width="100%" height="100%" fill="white"/>\n'
    + "\n".join(shapes)
    + f'\n<path d="M{LEFT + UNIT} 28V{height - 8}" stroke="#c2410c" stroke-dasharray="3"/>\n'
    f'<text x="{LEFT + UNIT}" y="20" text-anchor="middle">the fastest peer</text>\n</svg>\n'
)
