"""The manual's pages, and the code in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
TUTORIALS = sorted((ROOT / "docs" / "tutorials").glob("*.md"))
FENCE = re.compile(r"^```(?P<language>\w*)\n(?P<body>.*?)^```$", re.DOTALL | re.MULTILINE)


def code_in(page: Path, language: str = "python") -> str:
    blocks = FENCE.finditer(page.read_text("utf-8"))
    return "\n".join(block["body"] for block in blocks if block["language"] == language)
