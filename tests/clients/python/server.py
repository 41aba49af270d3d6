"""A real `pawl serve` on free loopback ports, with a data folder of its own."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path


@dataclass
class Server:
    folder: Path
    greeting: str

    @property
    def origin(self) -> str:
        return self._announced(r"MCP endpoint +(\S+)/mcp")

    @property
    def endpoint(self) -> str:
        return f"{self.origin}/mcp"

    @property
    def owner_link(self) -> str:
        return self._announced(r"(\S+/setup/\S+)")

    def token(self, *flags: str) -> str:
        rights = ["--preset", "configure", "--scope", "deployments:rollback", "--rate-limit", "0"]
        command = [os.environ["PAWL_BIN"], "token", "create", "agent", *rights, *flags, "--data-dir", str(self.folder)]
        return subprocess.check_output(command, text=True).strip()

    def served(self, service: str, path: str = "/") -> str | None:
        """What a visitor of `project/environment/service` gets from the proxy, unless that is an error."""
        host = ".".join([*reversed(service.split("/")), "localhost"])
        with closing(HTTPConnection("127.0.0.1", int(self._announced(r"\.localhost:(\d+)")), timeout=10)) as proxy:
            proxy.request("GET", path, headers={"Host": host})
            response = proxy.getresponse()
            return response.read().decode().strip() if response.status == 200 else None

    def _announced(self, pattern: str) -> str:
        found = re.search(pattern, self.greeting)
        assert found, f"{pattern} is not in:\n{self.greeting}"
        return found[1]


@contextmanager
def serving(folder: Path, *flags: str) -> Iterator[Server]:
    addresses = ["--listen", "127.0.0.1:0", "--proxy-listen", "127.0.0.1:0"]
    command = [os.environ["PAWL_BIN"], "serve", "--data-dir", str(folder), *addresses, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            greeting = ""
            while "pawl connect" not in greeting:
                line = process.stdout.readline()
                assert line, f"The server ended while starting:\n{greeting}"
                greeting += line
            yield Server(folder, greeting)
        finally:
            process.terminate()
    assert process.returncode == 0, "the server did not stop cleanly"
