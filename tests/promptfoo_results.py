"""Records what promptfoo itself makes of the configs in promptfoo/, for test_promptfoo.py to compare with.

    python tests/promptfoo_results.py path/to/promptfoo

It needs Linux, root and iproute2: promptfoo runs in a network namespace that has only loopback.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from servers import ModelServer, Raw

CONFIGS = Path(__file__).with_name("promptfoo")
ADDRESS = "http://127.0.0.1:1"  # in the configs, it stands for the server's


def respond(request):
    """A model that repeats the user, a judge that likes one word, and embeddings that know two."""
    if request.path.endswith("/embeddings"):
        texts = request.body["input"]
        vectors = [
            [float("north" in text), float("south" in text), 0.1]
            for text in ([texts] if isinstance(texts, str) else texts)
        ]
        data = [{"object": "embedding", "index": n, "embedding": vector} for n, vector in enumerate(vectors)]
        return Raw(
            body={"object": "list", "model": "local", "data": data, "usage": {"prompt_tokens": 1, "total_tokens": 1}}
        )
    if request.model != "judge":
        return request.said.removeprefix("JSON ").replace("NEWLINE", "\n")
    asked = json.dumps(request.body)
    passed = "APPROVED" in asked
    if '\\"Y\\" or \\"N\\"' in asked:
        return "Y" if passed else "N"
    verdicts = {"pass": passed, "score": int(passed), "verdict": "pass" if passed else "fail"}
    return json.dumps({"reason": "because", "category": "C" if passed else "D"} | verdicts)


def copy_config(name, folder, server):
    shutil.copytree(CONFIGS / name, folder, dirs_exist_ok=True)
    for path in folder.glob("*.yaml"):
        path.write_text(path.read_text(encoding="utf-8").replace(ADDRESS, server.url), encoding="utf-8")


def requests_to_targets(server):
    """The distinct ones, without the differences that mean nothing to a provider."""

    def text(content):
        return content if isinstance(content, str) else "".join(part["text"] for part in content)

    found = set()
    for request in server.requests:
        if request.model not in ("judge", "local"):
            body = {key: value for key, value in request.body.items() if key not in ("stream", "system")}
            messages = [[each["role"], text(each["content"])] for each in body["messages"]]
            found.add(json.dumps(body | {"system": request.system, "messages": messages}, sort_keys=True))
    return sorted(found)


def record(promptfoo, name):
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        folder, server.respond = Path(scratch), respond
        copy_config(name, folder, server)
        env = {"PATH": os.environ["PATH"], "HOME": scratch, "PROMPTFOO_PYTHON": sys.executable}
        env |= {"PROMPTFOO_DISABLE_TELEMETRY": "1", "PROMPTFOO_DISABLE_UPDATE": "1"}
        flags = ["--no-cache", "--no-write", "--no-table", "--no-progress-bar", "-o", "out.json"]
        subprocess.run([promptfoo, "eval", *flags], cwd=folder, env=env, stdin=subprocess.DEVNULL, check=False)
        results = json.loads((folder / "out.json").read_text())["results"]["results"]
        results.sort(key=lambda result: (result["testIdx"], result["promptIdx"]))
        rows = [[r["testIdx"], r["response"]["output"], r["success"], round(r["score"], 4)] for r in results]
        recorded = {"results": rows, "requests": requests_to_targets(server) if name == "prompts" else []}
    sections = (f'"{key}": [\n' + ",\n".join(map(json.dumps, rows)) + "\n]" for key, rows in recorded.items())
    (CONFIGS / f"{name}.json").write_text("{" + ",\n".join(sections) + "}\n")


if __name__ == "__main__":
    if "--inside" not in sys.argv:
        os.execvp("unshare", ["unshare", "--net", sys.executable, *sys.argv, "--inside"])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for config in sorted(CONFIGS.glob("*/")):
        record(os.path.abspath(sys.argv[1]), config.name)
