"""A real SuperLink and SuperNodes on this machine's loopback, which are all stopped afterwards."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from abm.faults import RunError
from scenarios.deployment import OFFLINE_FLOWER, forking, layout
from scenarios.runs.folders import uninterrupted

MAX_LOCAL_DEVICES = 64
"""Each takes two processes, and a third while it answers."""
_LOOPBACK = "127.0.0.1"
_START_SECONDS = 300
_COMMANDS = (
    *("flower-superlink", "flower-supernode", "flower-superexec"),
    *("flwr", "flwr-serverapp", "flwr-clientapp"),
)
_PRELOAD = ("flwr.supernode.cli", "flwr.superlink.cli", "flwr.supercore.cli", "httpcore")
_CONNECTION = '[superlink]\ndefault = "own"\n[superlink.own]\naddress = "{}"\ninsecure = true\n'


class LocalFederation:
    """Flower's processes. All are forks of one, and in its process group."""

    def __init__(self, logs: Path, home: Path) -> None:
        self.logs, self.home = logs, home
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, node_configs: Sequence[dict[str, str]], preload: Sequence[str]) -> None:
        # Each node's SuperExec looks for work this often. Many would keep a small machine busy.
        self._poll_seconds = max(1, len(node_configs) // 4)
        self._start_forks(preload)
        port = _free_port()
        link, local = f"{_LOOPBACK}:{port}", ["--insecure", "--host", _LOOPBACK, "--port"]
        (self.home / "run").mkdir()
        (self.home / "run/config.toml").write_text(_CONNECTION.format(link), "utf-8")
        self._flower("superlink", "flower-superlink", *local, str(port))
        self._await_port(port)
        for place, config in enumerate(node_configs):
            file = _toml(self.home / f"node-{place}.toml", config)
            options = [*local, str(_free_port()), "--superlink", link, "--node-config", file]
            self._flower(f"node-{place}", "flower-supernode", *options)

    def run(self, app: Path, config: dict[str, str | float], watch: Callable[[], None]) -> None:
        """Run an app to its end. Its output goes to `run.log`."""
        file = _toml(self.home / "run.toml", config)
        self._flower("run", "flwr", "run", str(app), "own", "--stream", "--run-config", file)
        while self.processes["run"].poll() is None:
            self._check("forks", "superlink")
            watch()
            time.sleep(0.5)

    def stop(self) -> None:
        with uninterrupted():
            for process in self.processes.values():
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            for process in self.processes.values():
                process.communicate()

    def _start_forks(self, preload: Sequence[str]) -> None:
        """Flower finds its commands on the path, where stubs take their place."""
        (stubs := self.home / "bin").mkdir()
        python = shlex.join([sys.executable, "-IS", "-c", forking.STUB])
        for name in _COMMANDS:
            (stubs / name).write_text(f'#!/bin/sh\nexec {python} {name} "$@"\n', "utf-8")
            (stubs / name).chmod(0o700)
        address = str(self.home / "socket")
        with socket.create_server(address, family=socket.AF_UNIX) as server:
            command = [sys.executable, "-P", forking.__file__, str(server.fileno())]
            self._spawn("forks", [*command, *_PRELOAD, *preload], [server.fileno()])

    def _flower(self, name: str, command: str, *arguments: str) -> None:
        self._spawn(name, [str(self.home / "bin" / command), *arguments])

    def _spawn(self, name: str, command: list[str], files: Sequence[int] = ()) -> None:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("FLWR_")}
        own = {
            "FLWR_HOME": str(self.home / name),
            "FLABM_FORKS": str(self.home / "socket"),
            "PATH": os.pathsep.join([str(self.home / "bin"), os.environ.get("PATH", "")]),
            "FLWR_SUPEREXEC_TASK_POLL_INTERVAL": str(self._poll_seconds),
            "no_proxy": "*",
        }
        with (self.logs / f"{name}.log").open("ab") as log, uninterrupted():
            self.processes[name] = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=inherited | OFFLINE_FLOWER | own,
                pass_fds=files,
                process_group=0,
            )

    def _await_port(self, port: int) -> None:
        end = time.monotonic() + _START_SECONDS
        while time.monotonic() < end:
            self._check("forks", "superlink")
            with suppress(OSError), socket.create_connection((_LOOPBACK, port), 1):
                return
            time.sleep(0.2)
        raise RunError(f"Flower's SuperLink did not start; see {self.logs / 'superlink.log'}")

    def _check(self, *names: str) -> None:
        for name in names:
            if self.processes[name].poll() is not None:
                raise RunError(f"Flower's {name} has stopped; see {self.logs / name}.log")


@contextmanager
def local_federation(
    logs: Path, node_configs: Sequence[dict[str, str]], preload: Sequence[str] = ()
) -> Iterator[LocalFederation]:
    """A SuperLink with a SuperNode for each config. `preload` names the apps' modules."""
    logs.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix="flabm-flower-", ignore_cleanup_errors=True) as home:
        federation = LocalFederation(logs, Path(home))
        try:
            federation.start(node_configs, preload)
            yield federation
        finally:
            federation.stop()


def play_locally(out: Path, timeout: float, watch: Callable[[], None]) -> None:
    """Run the deployment in this folder, with a SuperNode for each folder of a device."""
    out = out.absolute()
    files = sorted((out / layout.DEVICES).glob(f"*/{layout.DEVICE_FILE}"))
    trains = (out / layout.SERVER / layout.HELD_OUT).exists()
    modules = [f"{__package__}.{name}" for name in ["client_app", *["shards"] * trains]]
    configs = [{"device": str(file)} for file in files]
    with local_federation(out / "logs", configs, modules) as federation:
        config = {"server": str(out / layout.SERVER), "out": str(out)}
        federation.run(out / layout.APP, {**config, "timeout": timeout}, watch)


def _free_port() -> int:
    """A closed connection lingers on it, so the system gives it to nobody else in the meantime."""
    with (
        socket.create_server((_LOOPBACK, 0)) as server,
        socket.create_connection(address := server.getsockname()),
    ):
        server.accept()[0].close()
    return int(address[1])


def _toml(path: Path, values: dict[str, str] | dict[str, str | float]) -> str:
    """Flower reads settings from a file too, where any path is safe to quote."""
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
    path.write_text("".join(lines), "utf-8")
    return str(path)
