"""Runs the steps of docs/tutorial.md in the working directory, with `assistive` and `pip` from PATH."""

import json
import re
import subprocess
import sys
from pathlib import Path

text = (Path(__file__).parent.parent / "docs/tutorial.md").read_text()
script = "set -e\n"
for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
    script += block if language == "sh" else f"cat >assistive_ceiling/plugin.py <<'END'\n{block}END\n"
subprocess.run(["bash", "-c", script + "assistive plugins | grep ceiling:"], check=True)
texts = [json.loads(line).get("text", "") for line in Path("ceiling/walk.jsonl").read_text().splitlines()]
if not any(text.startswith("Ceiling comes down") for text in texts):
    sys.exit(f"Expected an alert from the tutorial's detector; got {texts}")
