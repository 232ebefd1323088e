"""A key in a run's config does not go to a cluster in clear."""

import socket

import pytest

from support.calling import call


def test_a_run_with_a_key_does_not_connect_to_an_unencrypted_cluster(server):
    with socket.create_server(("127.0.0.1", 0)) as scheduler:
        scheduler.setblocking(False)
        address = f"tcp://127.0.0.1:{scheduler.getsockname()[1]}"
        key = "--extra=api_key=made-up-0123456789"
        ran = call("run", "mastermind", "--episodes=1", *server.flags(), key, "--cluster", address)
        with pytest.raises(BlockingIOError):
            scheduler.accept()
    assert ran.status == 1
    assert "unencrypted" in ran.err
