"""A small Hugging Face Hub on loopback, which serves folders as repos."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class LocalHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}
        self.branches = {}
        self.gates = {}
        self.accounts = set()
        self.downloaded = []
        self.requests = 0
        self.status = None
        # Weights then go through Xet, whose storage here never answers.
        self.xet = False
        self.closing = threading.Event()
        self.before_request = self.before_download = self.halfway = lambda name: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, repo_id, folder, *, opened_by=None, branch=None):
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        files = {p.relative_to(folder).as_posix(): p.read_bytes() for p in paths}
        if branch:
            self.branches.setdefault(repo_id, {})[branch] = files
        else:
            self.repos[repo_id] = files
        if opened_by:
            self.gates[repo_id] = opened_by
            self.accounts.add(opened_by)

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


def _commit(files):
    return hashlib.sha1(b"".join(files.values())).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests += 1
        path = unquote(urlsplit(self.path).path)
        hub.before_request(path)
        if path == "/xet-token":
            token = {"X_Xet_Access_Token": "t", "X_Xet_Token_Expiration": "9999999999"}
            return self._send(200, X_Xet_Cas_Url=f"{hub.url}/xet", **token)
        if path.startswith("/xet/"):
            return hub.closing.wait()
        owner, name, *rest = [*path.removeprefix("/api/models").strip("/").split("/"), ""]
        repo_id, rest = f"{owner}/{name}", rest[:-1]
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        files = hub.repos.get(repo_id)
        revision = "/".join(rest[1:]) if rest[:1] == ["revision"] else "".join(rest[1:2])
        if hub.status:
            return self._send(hub.status)
        if token and token not in hub.accounts:
            return self._send(401, X_Error_Message="Invalid credentials in Authorization header")
        if files is None:
            return self._send(404 if token else 401, X_Error_Code="RepoNotFound")
        branches = {"main": files, **hub.branches.get(repo_id, {})}
        by_commit = {_commit(each): each for each in branches.values()}
        if not (files := (branches | by_commit).get(revision or "main")):
            return self._send(404, X_Error_Code="RevisionNotFound")
        commit = _commit(files)
        if not rest or rest[0] == "revision":
            return self._send(200, json.dumps({"id": repo_id, "sha": commit}).encode())
        if rest[0] == "tree":
            rows = [{"type": "file", "path": n, "size": len(b), "oid": n} for n, b in files.items()]
            return self._send(200, json.dumps(rows).encode())
        if hub.gates.get(repo_id, token) != token:
            return self._send(403 if token else 401, X_Error_Code="GatedRepo")
        file = "/".join(rest[2:])
        if file not in files:
            return self._send(404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        if self.command == "GET":
            hub.before_download(file)
            hub.downloaded.append(file)
        etag = hashlib.sha1(files[file]).hexdigest()
        xet = {"X_Xet_Hash": "a" * 64, "X_Xet_Refresh_Route": f"{hub.url}/xet-token"}
        more = xet if hub.xet and file.endswith(".safetensors") else {}
        return self._send(200, files[file], X_Repo_Commit=commit, ETag=f'"{etag}"', **more)

    do_HEAD = do_GET

    def _send(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2])
            self.server.halfway(self.path)
            self.wfile.write(body[len(body) // 2 :])

    def log_message(self, *arguments):
        pass
