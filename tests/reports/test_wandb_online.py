"""With a stand-in for the client and its server. Nothing here opens a connection."""

import json
from dataclasses import dataclass, field
from functools import partial
from threading import Event
from types import SimpleNamespace

import pytest
import wandb
from wandb.errors import AuthenticationError, CommError, UsageError

from bench import running
from bench.engine import tracking
from bench.results.result import Result
from tests.bench.runs import TWO_STAGE, folder

TRACKED = *TWO_STAGE, "--wandb", "trial", "--name", "it"
STEP = "trainer/global_step"


@dataclass
class Run:
    id: str
    entity: str
    history: list = field(default_factory=list)
    summary: dict = field(default_factory=dict)
    resumed: bool = False
    disabled: bool = False

    def log(self, row):
        self.history.append(row)
        self.summary |= row

    def define_metric(self, *_, **__): ...

    def finish(self, exit_code): ...

    @property
    def whole(self):
        """Whether it has the scores, and each figure of the log once and in order."""
        sent = [item for row in self.history for item in row.items() if item[0] != STEP]
        log = Result.read(folder("it")).training_log()
        logged = [(f"{stage}/{name}", value) for stage, *_, name, value in log]
        return sent == logged and "box/mAR25" in self.summary


@dataclass
class Server:
    settings: SimpleNamespace
    runs: dict = field(default_factory=dict)
    default_entity: str = "me"

    def init(self, id, entity, resume, settings, **_):
        assert settings.finish_timeout > 0
        place = entity or self.settings.entity or self.default_entity, id
        if place in self.runs:
            self.runs[place].resumed = True
        elif resume == "must":
            raise UsageError(f"Run ({id}) does not exist or has not been initialized")
        return self.runs.setdefault(place, Run(id, place[0]))


@pytest.fixture
def server(monkeypatch):
    server = Server(SimpleNamespace(mode="online", entity=None))
    monkeypatch.setattr(wandb, "setup", lambda: server)
    monkeypatch.setattr(wandb, "init", server.init)
    monkeypatch.setattr(wandb, "login", lambda **_: True)
    return server


@pytest.fixture
def half_sent(server, bench, monkeypatch):
    """The W&B run of a training that broke off."""
    monkeypatch.setattr(running, "run", partial(running.run, checkpoint_seconds=0))
    with monkeypatch.context() as patch:
        patch.setenv("FAIL_AT_STEP", "10")
        with pytest.raises(OSError, match="went away"):
            bench(*TRACKED)
    [run] = server.runs.values()
    assert run.history
    return run


@pytest.mark.parametrize("finished", [False, True])
def test_a_deleted_run_is_sent_again_whole_under_a_new_id(finished, half_sent, server, bench):
    if finished:
        bench(*TRACKED)
    server.runs.clear()
    assert "sent as a new one" in bench(*TRACKED).err
    [run] = server.runs.values()
    assert run.id != half_sent.id
    assert run.whole


def test_another_entity_gets_the_whole_run(half_sent, server, bench):
    server.settings.entity = "team"
    bench(*TRACKED)
    _, run = server.runs.values()
    assert (run.entity, run.whole, half_sent.whole) == ("team", True, False)


def test_a_run_stays_with_its_entity_when_the_default_changes(half_sent, server, bench):
    server.default_entity = "team"
    bench(*TRACKED)
    assert (len(server.runs), half_sent.whole) == (1, True)


def test_a_run_that_an_earlier_release_began_goes_on(half_sent, server, bench):
    stored = json.loads((file := folder("it") / "wandb.json").read_text())
    file.write_text(json.dumps({key: stored[key] for key in ("project", "id", "rows", "done")}))
    server.settings.entity = "me"
    bench(*TRACKED)
    assert (len(server.runs), half_sent.whole) == (1, True)


def test_rows_that_never_arrived_are_sent_again_and_no_others(server, bench):
    bench(*TRACKED)
    [run] = server.runs.values()
    run.history, run.summary = run.history[:2], dict(run.history[1])
    for _ in range(2):
        bench(*TRACKED)
        assert run.whole


def test_an_outage_at_login_stops_no_training(server, bench, monkeypatch):
    def login(verify=True, **_):
        if verify:
            raise AuthenticationError("Failed to verify credentials: no route")
        return True

    def init(**_):
        raise CommError("no route")

    monkeypatch.setattr(wandb, "login", login)
    with monkeypatch.context() as patch:
        patch.setattr(wandb, "init", init)
        done = bench(*TRACKED)
    assert (done.status, done.err.count("W&B failed")) == (0, 1)
    bench(*TRACKED)
    assert [run.whole for run in server.runs.values()] == [True]


@pytest.mark.parametrize("call", ["log", "finish"])
def test_a_client_that_hangs_holds_up_neither_training_nor_the_end(
    call, server, bench, monkeypatch
):
    released, trackers, enter = Event(), [], tracking.Tracker.__enter__
    monkeypatch.setattr(Run, call, lambda *_, **__: released.wait())
    monkeypatch.setattr(tracking, "_SECONDS_TO_FINISH", 0.1)
    monkeypatch.setattr(tracking.Tracker, "__enter__", lambda t: trackers.append(t) or enter(t))
    done = bench(*TRACKED)
    released.set()
    trackers[0]._thread.join()
    assert (done.status, "W&B has not answered" in done.err) == (0, True)
    assert (folder("it") / "results.json").exists()


def test_a_missing_login_stops_the_start_unless_the_caller_has_a_run(server, bench, monkeypatch):
    monkeypatch.setattr(wandb, "login", lambda **_: False)
    assert bench(*TRACKED).refused("wandb login", "WANDB_MODE=offline")
    assert not folder("it").exists()
    monkeypatch.setattr(wandb, "run", Run("theirs", "me"))
    assert bench(*TRACKED).status == 0
